// Forests, halos and neighbour reduce through the C interface, on three ranks.
#include "../c/check.h"

#define ROOTS(...) ((const sateen_root[]){__VA_ARGS__})

static sateen_team *world;
static int rank;

// Points of width 2. Three leaves share root 1 of rank 0; rank 2 has nothing, and passes NULL.
static void wide_points_and_an_idle_rank(void) {
    const size_t leaf_count = SIZES(1, 2, 0)[rank], root_count = rank == 0 ? 2 : 0;
    int32_t root_values[] = {1, 2, 3, 4}, leaf_values[2][4] = {{10, 20}, {100, 200, 300, 400}};
    int32_t *roots = rank == 0 ? root_values : NULL, *leaves = rank < 2 ? leaf_values[rank] : NULL;
    sateen_forest *forest;
    OK(sateen_forest_create(world, root_count, leaf_count, NULL,
                            rank < 2 ? ROOTS({0, 1}, {0, 1}) : NULL, &forest));
    CHECK(sateen_forest_root_count(forest) == root_count);
    CHECK(sateen_forest_leaf_count(forest) == leaf_count);
    size_t degrees[2];
    OK(sateen_forest_degrees(forest, degrees));
    CHECK(rank != 0 || (degrees[0] == 0 && degrees[1] == 3));

    int32_t gathered[6], again[6], back[2][4];
    sateen_exchange gather, scatter;
    OK(sateen_forest_gather(forest, SATEEN_I32, 2, leaves, gathered));
    OK(sateen_forest_scatter(forest, SATEEN_I32, 2, gathered, back[0]));
    OK(sateen_forest_begin_gather(forest, SATEEN_I32, 2, leaves, &gather));
    OK(sateen_forest_begin_scatter(forest, SATEEN_I32, 2, gathered, &scatter));
    OK(sateen_forest_end(forest, scatter, back[1]));
    OK(sateen_forest_end(forest, gather, again));
    FAILS(sateen_forest_end(forest, gather, again), ARGUMENT, "has ended or never began");
    if (rank == 0) HOLDS(gathered, 10, 20, 100, 200, 300, 400);
    if (rank == 0) HOLDS(again, 10, 20, 100, 200, 300, 400);
    for (int i = 0; i < 2 && leaves; i++) CHECK(!memcmp(back[i], leaves, leaf_count * 8));

    const sateen_counter counters[] = {SATEEN_COUNTER_EXCHANGES, SATEEN_COUNTER_EXCHANGE_BYTES,
                                       SATEEN_COUNTER_COLLECTIVES, SATEEN_COUNTER_COLLECTIVE_BYTES,
                                       SATEEN_COUNTER_WAITED_NANOSECONDS};
    uint64_t before[5], after[5];
    for (int i = 0; i < 5; i++) OK(sateen_read_counter(world, counters[i], &before[i]));
    OK(sateen_forest_reduce(forest, SATEEN_I32, 2, leaves, roots, SATEEN_SUM));
    OK(sateen_barrier(world));
    for (int i = 0; i < 5; i++) OK(sateen_read_counter(world, counters[i], &after[i]));
    for (int i = 0; i < 4; i++) CHECK(after[i] - before[i] == SIZES(1, rank == 1 ? 16 : 0, 1, 0)[i]);
    CHECK(after[4] >= before[4]);
    OK(sateen_forest_broadcast(forest, SATEEN_I32, 2, roots, leaves, SATEEN_REPLACE));
    if (rank == 0) HOLDS(roots, 1, 2, 413, 624);
    for (size_t i = 0; i < leaf_count; i++) HOLDS(leaves + 2 * i, 413, 624);
    OK(sateen_forest_free(forest));
}

// Each rank has one root, and a leaf at index 1 on that of rank 0.
static void one_shared_root(void) {
    sateen_forest *forest;
    OK(sateen_forest_create_global(world, 50 + (size_t)rank, 1, 1, STEPS(1), STEPS(50), &forest));
    int64_t leaf;
    sateen_root root;
    OK(sateen_forest_edges(forest, &leaf, &root));
    CHECK(leaf == 1 && root.rank == 0 && root.index == 0 && sateen_forest_leaf_extent(forest) == 2);

    int32_t data[] = {100, 1 + rank}, previous[2];
    sateen_exchange exchange;
    OK(sateen_forest_fetch_op(forest, SATEEN_I32, 1, data, data, previous, SATEEN_SUM));
    CHECK(previous[1] == INTS(100, 101, 103)[rank]);
    OK(sateen_forest_begin_fetch_op(forest, SATEEN_I32, 1, data, SATEEN_SUM, &exchange));
    OK(sateen_forest_end_fetch_op(forest, exchange, data, previous));
    CHECK(previous[1] == INTS(106, 107, 109)[rank]);
    OK(sateen_forest_begin_reduce(forest, SATEEN_I32, 1, data, SATEEN_SUM, &exchange));
    OK(sateen_forest_end(forest, exchange, data));
    OK(sateen_forest_begin_broadcast(forest, SATEEN_I32, 1, data, SATEEN_REPLACE, &exchange));
    OK(sateen_forest_end(forest, exchange, data));
    CHECK(data[1] == 118);

    struct { float value; int64_t location; } pairs[] = {{0, -1}, {rank == 0 ? 1 : 7, rank}};
    OK(sateen_forest_reduce(forest, SATEEN_F32, 1, pairs, pairs, SATEEN_MAX | SATEEN_WITH_LOCATION));
    CHECK(rank != 0 || (pairs[0].value == 7 && pairs[0].location == 1));
    FAILS(sateen_forest_reduce(forest, SATEEN_F32, 1, pairs, pairs, SATEEN_SUM | SATEEN_WITH_LOCATION),
          ARGUMENT, "has no location");
    struct { double value[2]; int64_t location; } wide[2] = {{{0, 0}, 0}, {{0, 0}, 0}};
    FAILS(sateen_forest_broadcast(forest, SATEEN_C64, 1, wide, wide,
                                  SATEEN_REPLACE | SATEEN_WITH_LOCATION), ARGUMENT, "has no location");

    // Rank 0 neighbours both others, so all hear of its bad arguments.
    FAILS(sateen_forest_broadcast(forest, SATEEN_I32, 1, rank ? data : NULL, data, SATEEN_SUM),
          ARGUMENT, "the root array is a null pointer");
    FAILS(sateen_forest_broadcast(forest, rank ? SATEEN_I32 : 99, 1, data, data, SATEEN_SUM),
          ARGUMENT, "99 is not a primitive");
    FAILS(sateen_forest_begin_reduce(forest, SATEEN_I32, SIZE_MAX, data, SATEEN_SUM, &exchange),
          ARGUMENT, "cannot exist");
    OK(sateen_forest_broadcast(forest, SATEEN_I32, 1, data, data, SATEEN_SUM));
    CHECK(data[1] == 236);
    OK(sateen_forest_free(forest));
}

static void handles_belong_to_their_forest(void) {
    sateen_forest *forests[2];
    sateen_exchange exchanges[2];
    for (int32_t i = 0; i < 2; i++) {
        OK(sateen_forest_create(world, 1, 1, NULL, ROOTS({0, 0}), &forests[i]));
        OK(sateen_forest_begin_broadcast(forests[i], SATEEN_I32, 1, &i, SATEEN_REPLACE, &exchanges[i]));
    }
    for (int32_t i = 0; i < 2; i++) {
        int32_t leaf = -1;
        FAILS(sateen_forest_end(forests[i], exchanges[1 - i], &leaf), ARGUMENT, "never began");
        FAILS(sateen_forest_end(forests[i], 0, &leaf), ARGUMENT, "never began");
        CHECK(leaf == -1);
        OK(sateen_forest_end(forests[i], exchanges[i], &leaf));
        CHECK(leaf == i);
        OK(sateen_forest_free(forests[i]));
    }
}

static void bad_set_up_on_one_rank(void) {
    sateen_forest *forest = NULL;
    const sateen_root *good = ROOTS({0, 0});
    FAILS(sateen_forest_create(world, 1, 1, NULL, rank == 1 ? ROOTS({-1, 0}) : good, &forest), RANK,
          "leaf 0 of rank 1 points at root 0 of rank -1");
    FAILS(sateen_forest_create(world, 1, 1, rank == 2 ? STEPS(-4) : NULL, good, &forest), BOUNDS,
          "`leaf_index[0]` is -4");
    NULL_REFUSED(sateen_forest_create(world, 1, 1, NULL, rank ? good : NULL, &forest), "roots");
    NULL_REFUSED(sateen_forest_create(world, 1, 1, NULL, good, rank ? &forest : NULL), "out");
    CHECK(forest == NULL);
    NULL_REFUSED(sateen_forest_free(NULL), "forest");
}

static void periodic_halo(void) {
    sateen_forest *forest;
    size_t start, extent;
    FAILS(sateen_forest_create_halo(world, 1, SIZES(6), NULL, 1, rank ? 0 : SATEEN_HALO_PERIODIC_1,
                                    &start, &extent, &forest), ARGUMENT, "`flags` wraps an axis");
    FAILS(sateen_forest_create_halo(world, 1, SIZES(6), NULL, 0, 1, &start, &extent, &forest), ARGUMENT, "swapped");
    OK(sateen_forest_create_halo(world, 1, SIZES(6), SIZES(3), 1,
                                 SATEEN_HALO_PERIODIC_0 | SATEEN_HALO_BOX, &start, &extent, &forest));
    CHECK(start == 2 * (size_t)rank && extent == 2);
    int32_t field[] = {-1, 2 * rank, 2 * rank + 1, -1};
    OK(sateen_forest_broadcast(forest, SATEEN_I32, 1, field, field, SATEEN_REPLACE));
    HOLDS(field, (2 * rank + 5) % 6, 2 * rank, 2 * rank + 1, (2 * rank + 2) % 6);
    OK(sateen_forest_free(forest));
}

static void overlapping_neighbours(void) {
    sateen_type *receives[] = {scattered(3, 1, STEPS(0, 3, 4)), scattered(2, 1, STEPS(1, 4))};
    sateen_type *send = sateen_type_of(4 - (size_t)rank, SATEEN_I32);
    sateen_neighbourhood *graph;
    OK(sateen_neighbourhood_create(world, rank != 0, (const int[]){0}, &send, rank ? 0 : 2,
                                   (const int[]){1, 2}, receives, &graph));
    FREE(send, receives[0], receives[1]);
    int32_t data[3][6] = {{1, 2, 3, 4, 5, 6}, {10, 20, 30}, {100, 200}};
    OK(sateen_neighbourhood_reduce(graph, data[rank], data[rank], SATEEN_SUM));
    if (rank == 0) HOLDS(data[0], 11, 102, 3, 24, 235, 6);
    sateen_exchange exchange;
    OK(sateen_neighbourhood_begin_reduce(graph, data[rank], SATEEN_MIN, &exchange));
    OK(sateen_neighbourhood_end(graph, exchange, data[rank]));
    if (rank == 0) HOLDS(data[0], 10, 100, 3, 20, 30, 6);
    OK(sateen_neighbourhood_free(graph));
}

static void started_exchanges(void) {
    int next = (rank + 1) % 3, previous = (rank + 2) % 3;
    sateen_forest *forest;
    sateen_exchange first, second;
    OK(sateen_forest_create(world, 1, 1, NULL, ROOTS({next, 0}), &forest));
    int32_t root[] = {rank, 10 * rank}, leaf[2], own = 100, sum = rank;
    OK(sateen_forest_start_broadcast(forest, SATEEN_I32, 2, root, leaf, SATEEN_REPLACE, &first));
    OK(sateen_forest_start_reduce(forest, SATEEN_I32, 1, &own, &sum, SATEEN_SUM, &second));
    FAILS(sateen_forest_end(forest, second, &sum), ARGUMENT, "wait for it");
    OK(sateen_forest_wait(forest, second)), OK(sateen_forest_wait(forest, first));
    HOLDS(leaf, next, 10 * next), CHECK(sum == 100 + rank);
    FAILS(sateen_forest_wait(forest, first), ARGUMENT, "has ended");

    uint8_t flag = 1 << rank, flags = 8;
    sateen_forest_arrays arrays[] = {{SATEEN_U8, SATEEN_BIT_OR, 1, &flag, &flags}, {SATEEN_I32, SATEEN_SUM, 2, leaf, root}};
    FAILS(sateen_forest_start(forest, SATEEN_SUM, 2, arrays, 0, &first), ARGUMENT, "swapped");
    FAILS(sateen_forest_start(forest, SATEEN_EXCHANGE_REDUCE, 2, arrays, 1, &first), ARGUMENT, "SATEEN_START_");
    OK(sateen_forest_start(forest, SATEEN_EXCHANGE_REDUCE, 2, arrays, SATEEN_START_FREE_SOURCES, &first));
    flag = leaf[0] = leaf[1] = 0;
    OK(sateen_forest_wait(forest, first));
    HOLDS(root, 2 * rank, 20 * rank), CHECK(flags == (8 | 1 << previous));
    OK(sateen_forest_free(forest));
}

int main(void) {
    OK(sateen_init(&world));
    rank = sateen_team_rank(world);
    wide_points_and_an_idle_rank();
    one_shared_root();
    handles_belong_to_their_forest();
    bad_set_up_on_one_rank();
    started_exchanges();
    periodic_halo();
    overlapping_neighbours();
    OK(sateen_finalize(world));
    puts("passed");
    return 0;
}
