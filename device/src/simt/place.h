// From a byte of the packed data to where a layout keeps it. The structures mirror those in
// transfer/place.rs. Offsets are unsigned and wrap, which serves for negative strides too.

#define CONTIGUOUS 0
#define STRIDED 1
#define OFFSETS 2
#define RAGGED 3
#define INLINE_LEVELS 3

typedef struct {
    u64 value, multiplier, shift;
} Divisor;

typedef struct {
    Divisor count;
    u64 stride;
} StrideLevel;

typedef struct {
    u64 kind, origin;
    Divisor block;
    StrideLevel levels[INLINE_LEVELS];
    u64 inline_levels, listed_levels, outer_stride;
    u64 wide, blocks, cell_shift;
} Addressing;

// GPUs have no integer divider. Exact for dividends under 2^63.
FUNCTION u64 divide(u64 dividend, Divisor by) {
    return (SATEEN_HIGH_PRODUCT(dividend, by.multiplier) + dividend) >> (u32)by.shift;
}

FUNCTION u64 entry(GLOBAL const u8 *table, u64 wide, u64 index) {
    return wide ? ((GLOBAL const u64 *)table)[index] : ((GLOBAL const u32 *)table)[index];
}

// Takes one level's digit off `index`, and gives the offset that it stands for.
FUNCTION u64 descend(u64 *index, StrideLevel level) {
    u64 above = divide(*index, level.count), digit = *index - above * level.count.value;
    *index = above;
    return digit * level.stride;
}

// The table holds each block's offset, each block's start in the packed data, and then the block
// at which each cell of the packed data starts. A cell has about one block, so the search is short.
FUNCTION u64 locate_ragged(const Addressing *place, GLOBAL const u8 *table, u64 position) {
    u64 starts = place->blocks, cell = 2 * starts + (position >> (u32)place->cell_shift);
    u64 low = entry(table, place->wide, cell), high = entry(table, place->wide, cell + 1);
    while (low < high) {
        u64 middle = (low + high + 1) / 2;
        if (entry(table, place->wide, starts + middle) <= position) low = middle;
        else high = middle - 1;
    }
    return entry(table, place->wide, low) + position - entry(table, place->wide, starts + low);
}

// `kind` is a constant in a specialised kernel.
FUNCTION u64 locate(u64 kind, const Addressing *place, GLOBAL const u8 *table, u64 position) {
    if (kind == CONTIGUOUS) return place->origin + position;
    if (kind == RAGGED) return place->origin + locate_ragged(place, table, position);
    u64 index = divide(position, place->block);
    u64 offset = place->origin + position - index * place->block.value;
    if (kind == OFFSETS) return offset + entry(table, place->wide, index);
#pragma unroll
    for (u32 level = 0; level < INLINE_LEVELS; level++)
        if (level < (u32)place->inline_levels) offset += descend(&index, place->levels[level]);
#pragma unroll 1
    for (u32 level = 0; level < (u32)place->listed_levels; level++)
        offset += descend(&index, ((GLOBAL const StrideLevel *)table)[level]);
    return offset + index * place->outer_stride;
}
