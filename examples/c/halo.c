// Each rank holds a block of columns of one matrix, and fills its right neighbour's ghost column.
//
//     cc halo.c $(pkg-config --cflags --libs sateen) -o halo && sateen run -n 4 ./halo
#include <sateen.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 5, COLUMNS = 4 };

// Column 0 is the ghost.
typedef struct {
    double cell[ROWS][1 + COLUMNS];
    double total;
} piece;

static void check(int status) {
    if (status != SATEEN_SUCCESS) {
        fprintf(stderr, "%s\n", sateen_last_error());
        exit(1);
    }
}

static double value(int rank, int row, int column) { return 100 * rank + 10 * row + column; }

int main(void) {
    sateen_team *world;
    check(sateen_init(&world));
    int rank = sateen_team_rank(world), size = sateen_team_size(world);
    int right = (rank + 1) % size, left = (rank + size - 1) % size;

    sateen_window *window;
    void *base;
    check(sateen_window_allocate(world, sizeof(piece), 0, &base, &window));
    piece *mine = base;
    for (int row = 0; row < ROWS; row++)
        for (int column = 1; column <= COLUMNS; column++)
            mine->cell[row][column] = value(rank, row, column);

    // A stride of 0 names one element again and again, so an accumulate sums a column into it.
    sateen_type *column, *one_place;
    check(sateen_type_vector(ROWS, 1, 1 + COLUMNS, SATEEN_F64, &column));
    check(sateen_type_vector(ROWS, 1, 0, SATEEN_F64, &one_place));
    const double *last = &mine->cell[0][COLUMNS];
    check(sateen_put(window, last, column, right, offsetof(piece, cell), column));
    check(sateen_accumulate(window, last, column, 0, offsetof(piece, total), one_place, SATEEN_SUM));
    check(sateen_flush_all(window));
    check(sateen_barrier(world));

    int wrong = 0;
    double total = 0;
    for (int row = 0; row < ROWS; row++) {
        wrong += mine->cell[row][0] != value(left, row, COLUMNS);
        for (int other = 0; other < size; other++) total += value(other, row, COLUMNS);
    }
    wrong += rank == 0 && mine->total != total;
    check(sateen_all_reduce(world, &wrong, 1, SATEEN_I32, SATEEN_SUM));
    if (rank == 0)
        printf("%d ranks, %d wrong values, last columns sum to %g\n", size, wrong, mine->total);

    sateen_type_free(column);
    sateen_type_free(one_place);
    check(sateen_window_free(window));
    check(sateen_finalize(world));
    return wrong != 0;
}
