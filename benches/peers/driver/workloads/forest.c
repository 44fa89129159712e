// Broadcasts and sums on the two-rank forests that forests.txt describes.
#include "workloads.h"

#include <stdlib.h>

static size_t roots, leaves, width, remote_percent, stride;
static int *owners;
static size_t *indices;
static double *source, *target;
static bool reduces;
static void (*exchange)(const double *, double *);
static long exchanges;

// Either rank can list the edges of both.
static void list_edges(int of_rank) {
    uint64_t random = 3 + of_rank;
    for (size_t leaf = 0; leaf < leaves; leaf++) {
        size_t percentile = stride ? 100 * leaf / leaves : random_below(&random, 100);
        owners[leaf] = percentile < remote_percent ? !of_rank : of_rank;
        indices[leaf] = stride ? leaf * stride % roots : random_below(&random, roots);
    }
}

static double value_at(int of_rank, size_t index) { return 1 + of_rank + 2 * (index % 4093); }

static void repeat(long calls) {
    exchanges += calls;
    while (calls--) exchange(source, target);
}

static void compare(size_t count) {
    double *expected = allocate(count * sizeof *expected);
    for (int leaf_rank = 0; leaf_rank < ranks; leaf_rank++) {
        list_edges(leaf_rank);
        for (size_t i = 0; i < leaves * width; i++) {
            int root_rank = owners[i / width];
            size_t root = indices[i / width] * width + i % width;
            if (reduces && root_rank == rank) expected[root] += exchanges * value_at(leaf_rank, i);
            if (!reduces && leaf_rank == rank) expected[i] = value_at(root_rank, root);
        }
    }
    for (size_t i = 0; i < count; i++) expect(target[i], expected[i], i);
    free(expected);
}

figure measure_forest(const test_case *test) {
    if (!library.forest_open || ranks != 2) fail("%s needs a library with forests, and two ranks", test->operation);
    roots = number(test, 0), leaves = number(test, 1), width = number(test, 2);
    remote_percent = number(test, 3), stride = number(test, 4);
    if (!roots || !leaves || !width) fail("the forest is empty");
    reduces = is(test, "reduce") || is(test, "reduce-split");
    exchange = is(test, "reduce") ? library.reduce : is(test, "broadcast") ? library.broadcast
               : reduces          ? library.split_reduce : library.split_broadcast;
    exchanges = 0;
    owners = allocate(leaves * sizeof *owners);
    indices = allocate(leaves * sizeof *indices);
    list_edges(rank);
    library.forest_open(roots, leaves, owners, indices, width);

    size_t sources = (reduces ? leaves : roots) * width, targets = (reduces ? roots : leaves) * width;
    source = allocate(sources * sizeof *source);
    target = allocate(targets * sizeof *target);
    for (size_t i = 0; i < sources; i++) source[i] = value_at(rank, i);
    figure result = time_together(repeat, 3 * SHORT_SAMPLE);
    compare(targets);
    job_barrier();

    library.forest_close();
    free(owners), free(indices), free(source), free(target);
    return result;
}
