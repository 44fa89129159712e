// Grids from C, on 3 ranks.
#include "../c/check.h"

static sateen_team *world;
static int rank;

// A column-major grid of 6 x 4 with given cuts, 2 ghosts before its rows and 1 after its columns.
static void uneven_grid(void) {
    sateen_grid *grid;
    sateen_forest *halo;
    const size_t *cuts[] = {SIZES(1, 3, 2), NULL}, firsts[] = {0, 1, 4};
    OK(sateen_grid_create(3, 2, SIZES(6, 4), SIZES(3, 0), cuts, SIZES(2, 0, 0, 1), (const int[]){1, 1},
                          SATEEN_HALO_COLUMN_MAJOR | SATEEN_HALO_BOX, &grid));
    size_t starts[2], extents[2];
    for (int other = 0; other < 3; other++) {
        OK(sateen_grid_patch(grid, other, starts, extents));
        CHECK(starts[0] == firsts[other] && extents[0] == cuts[0][other] && starts[1] == 0 && extents[1] == 4);
    }
    sateen_root owner;
    OK(sateen_grid_owner(grid, STEPS(-1, 6), &owner));
    CHECK(owner.rank == 2 && owner.index == 3 + 2 * 4);
    OK(sateen_forest_from_grid(world, grid, &halo));
    sateen_grid_free(grid);

    int32_t field[5 * 5];
    const int rows = 2 + (int)cuts[0][rank], first = (int)firsts[rank] - 2;
    for (int j = 0; j < 5; j++)
        for (int i = 0; i < rows; i++) field[i + rows * j] = i < 2 || j == 4 ? -1 : 10 * (first + i) + j;
    OK(sateen_forest_broadcast(halo, SATEEN_I32, 1, field, field, SATEEN_REPLACE));
    for (int j = 0; j < 5; j++)
        for (int i = 0; i < rows; i++) CHECK(field[i + rows * j] == 10 * ((first + i + 6) % 6) + j % 4);
    OK(sateen_forest_free(halo));
}

static void four_dimensions(void) {
    sateen_forest *halo;
    size_t starts[4], extents[4];
    OK(sateen_forest_create_halo(world, 4, SIZES(2, 2, 2, 9), NULL, 1, SATEEN_HALO_COLUMN_MAJOR, starts,
                                 extents, &halo));
    CHECK(starts[3] == 3 * (size_t)rank && extents[0] == 2 && extents[3] == 3);
    CHECK(sateen_forest_leaf_count(halo) == (rank == 1 ? 16 : 8));
    OK(sateen_forest_free(halo));
}

static void refusals(void) {
    sateen_grid *grid = NULL;
    sateen_forest *halo = NULL;
    sateen_root owner;
    size_t start, extent;
    const size_t *cuts[] = {SIZES(1, 2)};
    FAILS(sateen_grid_create(0, 1, SIZES(6), NULL, NULL, NULL, NULL, 0, &grid), ARGUMENT, "`team_size` is 0");
    FAILS(sateen_grid_create(2, 1, SIZES(6), NULL, cuts, NULL, NULL, 0, &grid), ARGUMENT, "`ranks[0]` must say");
    FAILS(sateen_grid_create(2, 1, SIZES(6), SIZES(2), cuts, NULL, NULL, 0, &grid), ARGUMENT, "add up to 3");
    NULL_REFUSED(sateen_grid_create(2, 1, NULL, NULL, NULL, NULL, NULL, 0, &grid), "sizes");
    CHECK(!grid);
    OK(sateen_grid_create(rank ? 3 : 2, 1, SIZES(6), NULL, NULL, NULL, NULL, 0, &grid));
    FAILS(sateen_grid_patch(grid, 3, &start, &extent), RANK, "no rank 3");
    FAILS(sateen_grid_owner(grid, STEPS(6), &owner), BOUNDS, "outside the grid");
    FAILS(sateen_forest_from_grid(world, grid, &halo), MISMATCH, "cut for 2 ranks");
    sateen_grid_free(grid);
    sateen_grid_free(NULL);
}

int main(void) {
    OK(sateen_init(&world));
    rank = sateen_team_rank(world);
    uneven_grid();
    four_dimensions();
    refusals();
    OK(sateen_finalize(world));
    puts("passed");
    return 0;
}
