// Forest algebra, push-forward, migration and colouring, on any number of ranks.
#include "check.h"

#define FREE_FORESTS(...)                                                             \
    do {                                                                              \
        sateen_forest *forests_[] = {__VA_ARGS__};                                    \
        for (size_t i_ = 0; i_ < COUNT(forests_); i_++) OK(sateen_forest_free(forests_[i_])); \
    } while (0)

static sateen_team *world;
static int me, ranks, next, previous;

// Three roots on each rank. Leaves 0 and 2 point at the next rank's roots 2 and 0.
static sateen_forest *ring(void) {
    sateen_forest *forest;
    const sateen_root roots[] = {{next, 2}, {next, 0}};
    OK(sateen_forest_create(world, 3, 2, STEPS(0, 2), roots, &forest));
    return forest;
}

// What a broadcast leaves in five points of -1, when root i of rank r holds 10 r + i.
static const int32_t *leaves_of(sateen_forest *forest) {
    static int32_t leaves[5];
    int32_t roots[5];
    for (int i = 0; i < 5; i++) roots[i] = 10 * me + i, leaves[i] = -1;
    OK(sateen_forest_broadcast(forest, SATEEN_I32, 1, roots, leaves, SATEEN_REPLACE));
    return leaves;
}

static void algebra(void) {
    sateen_forest *forest = ring(), *twice, *inverse, *by_root, *by_leaf;
    const int second = (next + 1) % ranks;
    OK(sateen_forest_compose(forest, forest, &twice));
    HOLDS(leaves_of(twice), 10 * second, -1, 10 * second + 2);
    OK(sateen_forest_invert(forest, &inverse));
    HOLDS(leaves_of(inverse), 10 * previous + 2, -1, 10 * previous);
    OK(sateen_forest_restrict_to_roots(forest, 2, STEPS(1, 2), &by_root));
    HOLDS(leaves_of(by_root), 10 * next + 2, -1, -1);
    OK(sateen_forest_restrict_to_leaves(forest, 2, STEPS(1, 2), &by_leaf));
    HOLDS(leaves_of(by_leaf), -1, -1, 10 * next);
    FREE_FORESTS(forest, twice, inverse, by_root, by_leaf);
}

static void lists_of_values(void) {
    sateen_forest *forest = ring(), *values;
    const size_t counts[] = {2, 0, 1}, offsets[] = {3, 99, 1};
    OK(sateen_forest_push_forward(forest, counts, offsets, SIZES(1, 0, 2), NULL, &values));
    HOLDS(leaves_of(values), 10 * next + 1, 10 * next + 3, 10 * next + 4, -1);

    size_t leaf_counts[3];
    void *arrived;
    const int32_t lists[] = {-1, 7 + me, -1, 8, 9};
    OK(sateen_forest_migrate(forest, sizeof *lists, counts, offsets, lists, leaf_counts, &arrived));
    CHECK(leaf_counts[0] == 1 && leaf_counts[1] == 0 && leaf_counts[2] == 2);
    HOLDS(arrived, 7 + next, 8, 9);
    free(arrived);
    FREE_FORESTS(forest, values);
}

// A chain of three segments a rank. Each rank's go to the next, and its vertices follow.
static void distribute_a_mesh(void) {
    const int64_t first = 3 * me, ends[] = {first, first + 1, first + 1, first + 2, first + 2, first + 3};
    sateen_forest *segments, *vertices, *ghosts;
    size_t counts[3];
    void *arrived;
    OK(sateen_forest_from_partition(world, 3, (const int[]){next, next, next}, &segments));
    OK(sateen_forest_migrate(segments, sizeof *ends, SIZES(2, 2, 2), NULL, ends, counts, &arrived));
    int64_t *local = arrived;
    OK(sateen_forest_from_references(world, first, me == ranks - 1 ? 4 : 3, 6, local, &vertices));
    OK(sateen_forest_ghosts(vertices, first, 6, local, &ghosts));
    const size_t owned = sateen_forest_root_count(ghosts);
    CHECK(owned + sateen_forest_leaf_count(ghosts) == 4);

    int64_t names[4];
    const int64_t held[] = {first, first + 1, first + 2, first + 3};
    OK(sateen_forest_broadcast(vertices, SATEEN_I64, 1, held, names, SATEEN_REPLACE));
    OK(sateen_forest_broadcast(ghosts, SATEEN_I64, 1, names, names, SATEEN_REPLACE));
    for (int i = 0; i < 6; i++) CHECK(names[local[i]] == 3 * previous + (i + 1) / 2);

    sateen_colouring *colouring;
    int seen[3] = {0};
    OK(sateen_colouring_create(3, counts, NULL, local, 4, ghosts, &colouring));
    for (size_t set = 0; set < sateen_colouring_set_count(colouring); set++) {
        const size_t *elements;
        size_t count;
        int writers[4] = {0};
        OK(sateen_colouring_elements(colouring, set, &count, &elements));
        for (size_t i = 0; i < count; i++) {
            const int64_t *pair = &local[2 * elements[i]];
            const int interior = (size_t)pair[0] < owned && (size_t)pair[1] < owned;
            CHECK(interior == (set < sateen_colouring_interior_count(colouring)));
            CHECK(!writers[pair[0]]++ && !writers[pair[1]]++);
            seen[elements[i]]++;
        }
    }
    HOLDS(seen, 1, 1, 1);
    sateen_colouring_free(colouring);
    free(arrived);
    FREE_FORESTS(segments, vertices, ghosts);
}

// Only rank 0 is at fault, and every rank fails.
static void bad_collectives(void) {
    sateen_forest *forest = ring(), *out = NULL;
    const size_t ones[] = {1, 1, 1};
    size_t counts[3];
    void *values = NULL;
    int64_t reference = me ? 0 : -4;
    NULL_REFUSED(sateen_forest_compose(forest, me ? forest : NULL, &out), "next");
    NULL_REFUSED(sateen_forest_invert(forest, me ? &out : NULL), "out");
    NULL_REFUSED(sateen_forest_invert(NULL, &out), "forest");
    FAILS(sateen_forest_restrict_to_roots(forest, 1, STEPS(me ? 0 : 3), &out), BOUNDS, "no root 3");
    FAILS(sateen_forest_restrict_to_leaves(forest, 1, &reference, &out), BOUNDS, "-4");
    NULL_REFUSED(sateen_forest_push_forward(forest, ones, NULL, me ? ones : NULL, NULL, &out),
                 "leaf_counts");
    FAILS(sateen_forest_push_forward(forest, ones, NULL, SIZES(1, 1, me ? 1 : 2), NULL, &out),
          MISMATCH, "leaf 2 has 2 values");
    NULL_REFUSED(sateen_forest_migrate(forest, 1, ones, NULL, me ? "abc" : NULL, counts, &values),
                 "root_values");
    FAILS(sateen_forest_migrate(forest, me ? 1 : 0, ones, NULL, "abc", counts, &values), ARGUMENT,
          "no size");
    FAILS(sateen_forest_from_partition(world, 1, (const int[]){me - 1}, &out), RANK, "no rank -1");
    FAILS(sateen_forest_from_references(world, 3 * me, 3, 1, &reference, &out), BOUNDS, "-4");
    FAILS(sateen_forest_ghosts(forest, me ? 0 : SIZE_MAX, 0, NULL, &out), ARGUMENT, "overflow");
    CHECK(!out && !values);
    HOLDS(leaves_of(forest), 10 * next + 2, -1, 10 * next);
    FREE_FORESTS(forest);
}

static void bad_colourings(void) {
    sateen_colouring *colouring;
    const size_t *elements;
    size_t count;
    NULL_REFUSED(sateen_colouring_create(1, SIZES(1), NULL, NULL, 1, NULL, &colouring), "targets");
    FAILS(sateen_colouring_create(1, SIZES(1), NULL, STEPS(-1), 9, NULL, &colouring), BOUNDS,
          "element 0 has target -1");
    OK(sateen_colouring_create(0, NULL, NULL, NULL, 0, NULL, &colouring));
    FAILS(sateen_colouring_elements(colouring, 0, &count, &elements), BOUNDS, "no set 0");
    sateen_colouring_free(colouring);
    sateen_colouring_free(NULL);
}

int main(void) {
    OK(sateen_init(&world));
    me = sateen_team_rank(world), ranks = sateen_team_size(world);
    next = (me + 1) % ranks, previous = (me + ranks - 1) % ranks;
    algebra();
    lists_of_values();
    distribute_a_mesh();
    bad_collectives();
    bad_colourings();
    OK(sateen_finalize(world));
    puts("passed");
    return 0;
}
