// Heat spreads over a plate whose edges are held at 0.
//
//     cc heat.c $(pkg-config --cflags --libs sateen) -o heat && sateen run -n 3 ./heat
#include <sateen.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 60, COLUMNS = 40, STEPS = 100 };

static void check(int status) {
    if (status != SATEEN_SUCCESS) {
        fprintf(stderr, "%s\n", sateen_last_error());
        exit(1);
    }
}

int main(void) {
    sateen_team *world;
    check(sateen_init(&world));

    // This rank's part of the plate, with one layer of ghosts around it.
    sateen_forest *halo;
    size_t whole[] = {ROWS, COLUMNS}, starts[2], extents[2];
    check(sateen_forest_create_halo(world, 2, whole, NULL, 1, 0, starts, extents, &halo));
    size_t sizes[] = {extents[0] + 2, extents[1] + 2};
    double(*u)[sizes[1]] = calloc(sizes[0], sizeof *u), (*next)[sizes[1]] = calloc(sizes[0], sizeof *u);
    if (!u || !next) return 1;
    for (size_t i = 0; i < extents[0]; i++)
        for (size_t j = 0; j < extents[1]; j++)
            u[1 + i][1 + j] = (7 * (starts[0] + i) + 13 * (starts[1] + j)) % 100;

    for (int step = 0; step < STEPS; step++) {
        check(sateen_forest_broadcast(halo, SATEEN_F64, 1, u, u, SATEEN_REPLACE));
        for (size_t i = 1; i <= extents[0]; i++)
            for (size_t j = 1; j <= extents[1]; j++) {
                double around = u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1];
                next[i][j] = u[i][j] + 0.2 * (around - 4 * u[i][j]);
            }
        void *old = u;
        u = next, next = old;
    }

    // Each rank puts its own points in their place in rank 0's whole plate.
    sateen_window *window;
    sateen_type *inside, *place;
    void *base;
    check(sateen_window_allocate(world, ROWS * COLUMNS * sizeof(double), 0, &base, &window));
    check(sateen_type_subarray(2, sizes, extents, (size_t[]){1, 1}, SATEEN_F64, &inside));
    check(sateen_type_subarray(2, whole, extents, starts, SATEEN_F64, &place));
    check(sateen_put(window, u, inside, 0, 0, place));
    check(sateen_flush(window, 0));
    check(sateen_barrier(world));

    if (sateen_team_rank(world) == 0) {
        double *plate = base, total = 0, peak = 0;
        for (int at = 0; at < ROWS * COLUMNS; at++) {
            total += plate[at];
            if (plate[at] > peak) peak = plate[at];
        }
        printf("after %d steps: total %.4f, peak %.4f\n", STEPS, total, peak);
    }
    sateen_type_free(inside);
    sateen_type_free(place);
    free(u);
    free(next);
    check(sateen_window_free(window));
    check(sateen_forest_free(halo));
    check(sateen_finalize(world));
    return 0;
}
