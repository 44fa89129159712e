// The one kernel behind pack, unpack, copy and accumulate. The host defines:
//   TARGET_KIND, SOURCE_KIND  a descriptor's kind, or the expression that reads it at run time
//   COMBINES                  whether the target's old values are needed
//   REPEATS                   whether the target touches some byte twice
//   WORK                      the units that one item moves

KERNEL void transfer(GLOBAL u8 *target, GLOBAL const u8 *target_table, Addressing to,
                     GLOBAL const u8 *source, GLOBAL const u8 *source_table, Addressing from,
                     GLOBAL u8 *previous, GLOBAL const u8 *links, Job job) {
    u32 width = (u32)job.width, access = (u32)job.access;
#if REPEATS
    // Elements that share bytes form a chain, in layout order. Each has two links: one more than
    // the element before it, and the element after it. One item applies a whole chain, so the
    // order is the CPU's and nothing needs an atomic. Here a unit is an element, and `first` counts
    // elements.
    u64 element = job.first + ITEM, end = job.first + job.units;
    if (element >= end) return;
    if (job.op == OP_REPLACE && !job.fetches && !job.overlaps_partly) {
        // Only the last value stays.
        if (entry(links, job.wide_links, 2 * element + 1) < end) return;
    } else if (entry(links, job.wide_links, 2 * element) > job.first) {
        return;
    }
    GLOBAL u8 *at = target + locate(TARGET_KIND, &to, target_table, element * width);
    Unit value = load(at, width, access);
    for (;;) {
        u64 position = element * width;
        u64 operand = locate(SOURCE_KIND, &from, source_table, position);
        element = entry(links, job.wide_links, 2 * element + 1);
        if (job.fetches) store(previous + (job.previous_origin + position), width, access, value);
        value = combine(&job, value, load(source + operand, width, access));
        if (element < end && !job.overlaps_partly) continue;
        store(at, width, access, value);
        if (element >= end) return;
        at = target + locate(TARGET_KIND, &to, target_table, element * width);
        value = load(at, width, access);
    }
#else
    // Neighbouring items take neighbouring units, so that their accesses coalesce. An item issues
    // all its loads before its first store, so that they are in flight together.
    u64 unit = GROUP * GROUP_SIZE * WORK + ITEM_IN_GROUP, targets[WORK], sources[WORK];
    Unit values[WORK], operands[WORK];
    if (unit >= job.units) return;
#define POSITION (job.first + (unit + step * GROUP_SIZE) * width)
#define EACH_STEP                                                                                  \
    _Pragma("unroll") for (u32 step = 0; step < WORK; step++)                                      \
        if (unit + step * GROUP_SIZE < job.units)
    EACH_STEP {
        targets[step] = locate(TARGET_KIND, &to, target_table, POSITION);
        sources[step] = locate(SOURCE_KIND, &from, source_table, POSITION);
    }
#define LOAD_ALL(width, access)                                                                    \
    EACH_STEP {                                                                                    \
        operands[step] = load(source + sources[step], width, access);                              \
        if (COMBINES) values[step] = load(target + targets[step], width, access);                  \
    }
    // A branch between two loads would make the second wait for the first.
    if (access == 16) {
        LOAD_ALL(16, 16)
    } else if (access == 8 && width == 8) {
        LOAD_ALL(8, 8)
    } else if (access == 4 && width == 4) {
        LOAD_ALL(4, 4)
    } else {
        LOAD_ALL(width, access)
    }
    EACH_STEP {
        if (COMBINES && job.fetches)
            store(previous + (job.previous_origin + POSITION), width, access, values[step]);
        if (COMBINES) operands[step] = combine(&job, values[step], operands[step]);
        store(target + targets[step], width, access, operands[step]);
    }
#endif
}
