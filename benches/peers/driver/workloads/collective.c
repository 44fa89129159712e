// Collectives and sparse exchanges of two ranks, as collectives.txt describes them.
#include "workloads.h"

#include <stdlib.h>

static const test_case *test;
static size_t count, arrived;
static double *mine, *all;
static particle *particles, *received;
static int *owners;

static double value_at(int of_rank, size_t index) { return 1 + of_rank + 2 * (index % 4093); }

static void barriers(long calls) {
    while (calls--) job_barrier();
}

// Roots take turns, so that no broadcast runs ahead of its reader.
static void broadcasts(long calls) {
    while (calls--) library.team_broadcast(mine, count, 0), library.team_broadcast(mine, count, 1);
}

static void sums(long calls) {
    while (calls--) library.sum(mine, count);
}

static void all_gathers(long calls) {
    while (calls--) library.all_gather(mine, count, all);
}

figure measure_collective(const test_case *chosen) {
    test = chosen, count = number(test, 1) / sizeof(double);
    if (!library.sum || ranks != 2) fail("%s needs a library with collectives, and two ranks", test->operation);
    if (is(test, "barrier")) return time_together(barriers, 3 * SHORT_SAMPLE);
    void (*repeat)(long) = is(test, "sum") ? sums : is(test, "all-gather") ? all_gathers : broadcasts;
    mine = allocate(count * sizeof *mine), all = allocate(2 * count * sizeof *all);
    // The timed sums add zeros, which cannot overflow.
    figure result = time_together(repeat, 3 * SHORT_SAMPLE);
    if (repeat == broadcasts) result.value /= 2;

    for (size_t i = 0; i < count; i++) mine[i] = value_at(rank, i);
    repeat(1);
    for (size_t i = 0; i < count; i++) {
        if (repeat == all_gathers) expect(all[i], value_at(0, i), i), expect(all[count + i], value_at(1, i), i);
        else expect(mine[i], value_at(0, i) + (repeat == sums ? value_at(1, i) : 0), i);
    }
    job_barrier();
    free(mine), free(all);
    return result;
}

// Either rank can list the owners of both.
static void list_owners(int of_rank) {
    uint64_t random = 5 + of_rank;
    for (size_t i = 0; i < count; i++) owners[i] = random_below(&random, 100) < number(test, 2) ? !of_rank : of_rank;
}

static void exchanges(long calls) {
    while (calls--) arrived = library.move_particles(particles, count, owners, received);
}

figure measure_sparse_exchange(const test_case *chosen) {
    test = chosen, count = number(test, 1);
    if (!library.move_particles || ranks != 2) fail("%s needs a library with collectives, and two ranks", test->operation);
    particles = allocate(count * sizeof *particles), received = allocate(2 * count * sizeof *received);
    owners = allocate(count * sizeof *owners);
    for (size_t i = 0; i < count; i++) particles[i] = (particle){{rank, 0, 0, 0, 0, i}};
    list_owners(rank);
    figure result = time_together(exchanges, 3 * SHORT_SAMPLE);

    size_t next = 0;
    for (int from = 0; from < ranks; from++) {
        list_owners(from);
        for (size_t i = 0; i < count; i++)
            if (owners[i] == rank) expect(received[next].state[0], from, next), expect(received[next].state[5], i, next), next++;
    }
    expect(arrived, next, 0);
    job_barrier();
    free(particles), free(received), free(owners);
    return result;
}
