// The program of docs/tutorial.md: an MPI program fills its ghost columns, first with puts and
// then with a forest, and checks every value.
//
//     mpicc tutorial.c $(pkg-config --cflags --libs sateen) -o tutorial && mpiexec -n 4 ./tutorial
#include <mpi.h>
#include <sateen_mpi.h>
#include <stdio.h>

// A rank owns columns 1 to OWNED of its array. Columns 0 and OWNED + 1 are the ghosts.
enum { ROWS = 6, OWNED = 4, COLUMNS = OWNED + 2, STEPS = 10 };

static void check(int status) {
    if (status != SATEEN_SUCCESS) {
        fprintf(stderr, "%s\n", sateen_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

// No two cells, ranks or steps have the same value, so a misplaced or stale ghost shows.
static double value(int rank, int step, int row, int column) {
    return ((rank * STEPS + step) * ROWS + row) * COLUMNS + column;
}

// Stands for the solver's update of its own cells.
static void compute(double grid[][COLUMNS], int rank, int step) {
    for (int row = 0; row < ROWS; row++)
        for (int column = 1; column <= OWNED; column++)
            grid[row][column] = value(rank, step, row, column);
}

// Stands for the solver's use of the ghosts.
static int count_wrong(double grid[][COLUMNS], int left, int rank, int right, int step) {
    int wrong = 0;
    for (int row = 0; row < ROWS; row++) {
        wrong += grid[row][0] != value(left, step, row, OWNED);
        wrong += grid[row][OWNED + 1] != value(right, step, row, 1);
        for (int column = 1; column <= OWNED; column++)
            wrong += grid[row][column] != value(rank, step, row, column);
    }
    return wrong;
}

static int run_with_puts(sateen_team *world, int left, int rank, int right) {
    void *base;
    sateen_window *window;
    check(sateen_window_allocate(world, ROWS * COLUMNS * sizeof(double), 0, &base, &window));
    double (*grid)[COLUMNS] = base;

    sateen_type *column; // ROWS blocks of 1 double, whose starts are COLUMNS doubles apart
    check(sateen_type_vector(ROWS, 1, COLUMNS, SATEEN_F64, &column));

    int wrong = 0;
    for (int step = 0; step < STEPS; step++) {
        compute(grid, rank, step);

        size_t left_ghost = 0, right_ghost = (OWNED + 1) * sizeof(double);
        check(sateen_put(window, &grid[0][OWNED], column, right, left_ghost, column));
        check(sateen_put(window, &grid[0][1], column, left, right_ghost, column));
        check(sateen_flush_all(window)); // My puts have landed.
        check(sateen_barrier(world));    // So have everyone's.

        wrong += count_wrong(grid, left, rank, right, step);
        check(sateen_barrier(world)); // Everyone has read its ghosts.
    }

    sateen_type_free(column);
    check(sateen_window_free(window));
    return wrong;
}

static int run_with_a_forest(sateen_team *world, int left, int rank, int right) {
    int64_t leaves[2 * ROWS];    // Where each ghost lies in my array
    sateen_root roots[2 * ROWS]; // The rank that owns it, and where it lies in that rank's array
    for (int row = 0; row < ROWS; row++) {
        leaves[2 * row] = row * COLUMNS;
        roots[2 * row] = (sateen_root){left, row * COLUMNS + OWNED};
        leaves[2 * row + 1] = row * COLUMNS + OWNED + 1;
        roots[2 * row + 1] = (sateen_root){right, row * COLUMNS + 1};
    }
    sateen_forest *halo;
    check(sateen_forest_create(world, ROWS * COLUMNS, 2 * ROWS, leaves, roots, &halo));

    double grid[ROWS][COLUMNS] = {{0}};
    int wrong = 0;
    for (int step = 0; step < STEPS; step++) {
        compute(grid, rank, step);
        check(sateen_forest_broadcast(halo, SATEEN_F64, 1, grid, grid, SATEEN_REPLACE));
        wrong += count_wrong(grid, left, rank, right, step);
    }

    check(sateen_forest_free(halo));
    return wrong;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    sateen_team *world;
    check(sateen_init_mpi(MPI_COMM_WORLD, &world));
    int rank = sateen_team_rank(world), size = sateen_team_size(world);
    int left = (rank + size - 1) % size, right = (rank + 1) % size;

    int wrong[2];
    wrong[0] = run_with_puts(world, left, rank, right);
    wrong[1] = run_with_a_forest(world, left, rank, right);
    MPI_Allreduce(MPI_IN_PLACE, wrong, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks: %d wrong values with puts, %d with a forest\n", size, wrong[0], wrong[1]);

    check(sateen_finalize(world));
    MPI_Finalize();
    return wrong[0] != 0 || wrong[1] != 0;
}
