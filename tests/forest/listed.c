// Forests from both ends' lists through the C interface, on three ranks.
#include "../c/check.h"

#define ROOTS(...) ((const sateen_root[]){__VA_ARGS__})

int main(void) {
    sateen_team *world;
    OK(sateen_init(&world));
    const int rank = sateen_team_rank(world), next = (rank + 1) % 3, previous = (rank + 2) % 3;
    // Leaf 1 points at roots 2 and 0 of the next rank, and leaf 0 at this rank's root 1.
    const int64_t *leaves = STEPS(1, 0, 1);
    const sateen_root *roots = ROOTS({next, 2}, {rank, 1}, {next, 0});
    const sateen_root *incoming = ROOTS({previous, 2}, {previous, 0});
    sateen_forest *forest;

    NULL_REFUSED(sateen_forest_create_listed(NULL, 5, 3, 3, leaves, roots, 2, incoming, &forest), "team");
    NULL_REFUSED(sateen_forest_create_listed(world, 5, 3, 3, leaves, roots, 2, NULL, &forest), "incoming");
    FAILS(sateen_forest_create_listed(world, 5, 3, 1, NULL, ROOTS({-1, 0}), 0, NULL, &forest), RANK,
          "`roots[0]` has rank -1");
    FAILS(sateen_forest_create_listed(world, 5, 3, 0, NULL, NULL, 1, ROOTS({next, -2}), &forest), BOUNDS,
          "`incoming[0]` has index -2");
    FAILS(sateen_forest_create_listed(world, 5, 3, 1, STEPS(-1), roots, 0, NULL, &forest), BOUNDS,
          "`leaf_index[0]` is -1");

    OK(sateen_forest_create_listed(world, 5, 3, 3, leaves, roots, 2, incoming, &forest));
    const int32_t owned[] = {10 * rank, 10 * rank + 1, 10 * rank + 2, 10 * rank + 3};
    int32_t copies[] = {0, 0};
    OK(sateen_forest_broadcast(forest, SATEEN_I32, 1, owned, copies, SATEEN_SUM));
    HOLDS(copies, 10 * rank + 1, 20 * next + 2);

    NULL_REFUSED(sateen_forest_relist(NULL, 3, 3, leaves, roots, 2, incoming), "forest");
    FAILS(sateen_forest_relist(forest, 3, 3, leaves, roots, 1, incoming), MISMATCH, "make a new forest");
    if (rank == 1) OK(sateen_forest_relist(forest, 4, 3, leaves, roots, 2, ROOTS({0, 2}, {0, 3})));
    OK(sateen_forest_broadcast(forest, SATEEN_I32, 1, owned, copies, SATEEN_REPLACE));
    HOLDS(copies, 10 * rank + 1, rank == 0 ? 13 : 10 * next);

    OK(sateen_forest_free(forest));
    OK(sateen_finalize(world));
    puts("passed");
}
