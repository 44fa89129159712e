/* Each rank puts a strided column to its neighbour. Valid as C99 and as C++. */
#include <sateen.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status) {
    if (status != 0) {
        fprintf(stderr, "%s\n", sateen_last_error());
        exit(1);
    }
}

int main(void) {
    sateen_team *world;
    sateen_window *window;
    sateen_type *row, *column;
    void *base;
    check(sateen_init(&world));
    int rank = sateen_team_rank(world), size = sateen_team_size(world);
    check(sateen_window_allocate(world, 4 * sizeof(int32_t), 0, &base, &window));
    check(sateen_type_contiguous(2, SATEEN_I32, &row));
    check(sateen_type_vector(2, 1, 2, SATEEN_I32, &column));

    int32_t mine[2] = {rank + 1, rank + 101};
    check(sateen_put(window, mine, row, (rank + 1) % size, 0, column));
    check(sateen_flush(window, (rank + 1) % size));
    check(sateen_barrier(world));
    const int32_t *got = (const int32_t *)base;
    printf("%d: %d %d %d %d\n", rank, got[0], got[1], got[2], got[3]);

    sateen_type_free(row);
    sateen_type_free(column);
    check(sateen_window_free(window));
    check(sateen_finalize(world));
    return 0;
}
