/* The smallest real job: join, allocate a window, exchange with both neighbours, finish.
 * Built on Sateen, or with -DWITH_MPI on MPI. Each rank prints its resident and its proportional
 * memory in KiB, as they are after the exchange. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static int rank, size;
static int64_t *received;

#ifdef WITH_MPI
#include <mpi.h>
static MPI_Win window;

static void start(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Win_allocate(2 * sizeof *received, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &received, &window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
}

static void put(int64_t value, int target, size_t offset) {
    MPI_Put(&value, 1, MPI_INT64_T, target, (MPI_Aint)offset, 1, MPI_INT64_T, window);
    MPI_Win_flush(target, window);
}

static void barrier(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(window);
}

static void finish(void) {
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
}
#else
#include <sateen.h>
static sateen_team *world;
static sateen_window *window;
static sateen_type *one;

static void check(int status) {
    if (status != 0) {
        fprintf(stderr, "%s\n", sateen_last_error());
        exit(1);
    }
}

static void start(void) {
    void *base;
    check(sateen_init(&world));
    rank = sateen_team_rank(world);
    size = sateen_team_size(world);
    check(sateen_window_allocate(world, 2 * sizeof *received, 0, &base, &window));
    check(sateen_type_contiguous(1, SATEEN_I64, &one));
    received = base;
}

static void put(int64_t value, int target, size_t offset) {
    check(sateen_put(window, &value, one, target, offset, one));
    check(sateen_flush(window, target));
}

static void barrier(void) { check(sateen_barrier(world)); }

static void finish(void) {
    sateen_type_free(one);
    check(sateen_window_free(window));
    check(sateen_finalize(world));
}
#endif

static void print_memory(void) {
    long resident = 0, proportional = 0;
    char line[256];
    FILE *totals = fopen("/proc/self/smaps_rollup", "r");
    if (totals == NULL) exit(1);
    while (fgets(line, sizeof line, totals)) {
        sscanf(line, "Rss: %ld", &resident);
        sscanf(line, "Pss: %ld", &proportional);
    }
    fclose(totals);
    printf("%ld %ld\n", resident, proportional);
}

int main(void) {
    start();
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    put(rank + 1, right, 0);
    put(rank + 1, left, sizeof *received);
    barrier();
    if (received[0] != left + 1 || received[1] != right + 1) {
        fprintf(stderr, "rank %d received the wrong values\n", rank);
        return 1;
    }
    print_memory();
    barrier();
    finish();
    return 0;
}
