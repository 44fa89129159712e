// An MPI program hands one job to Sateen: a histogram, whose bins are dealt out over the ranks.
// MPI's own reduction checks it.
//
//     mpicc with_mpi.c $(pkg-config --cflags --libs sateen) -o with_mpi && mpirun -n 4 ./with_mpi
#include <sateen_mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BINS_PER_RANK = 16, SAMPLES = 1000 };

static void check(int status) {
    if (status != SATEEN_SUCCESS) {
        fprintf(stderr, "%s\n", sateen_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    sateen_team *world;
    check(sateen_init_mpi(MPI_COMM_WORLD, &world));
    int rank = sateen_team_rank(world), size = sateen_team_size(world);

    sateen_window *window;
    void *base;
    check(sateen_window_allocate(world, BINS_PER_RANK * sizeof(int), 0, &base, &window));

    // One accumulate takes all of an owner's samples: the same 1, into bins that repeat.
    int *tally = calloc((size_t)size * BINS_PER_RANK, sizeof(int)), one = 1;
    if (!tally) MPI_Abort(MPI_COMM_WORLD, 1);
    sateen_type *ones, *bins;
    check(sateen_type_vector(SAMPLES, 1, 0, SATEEN_I32, &ones));
    srand((unsigned)rank + 1);
    for (int owner = 0; owner < size; owner++) {
        int64_t samples[SAMPLES];
        for (int i = 0; i < SAMPLES; i++) {
            samples[i] = rand() % BINS_PER_RANK;
            tally[owner * BINS_PER_RANK + samples[i]]++;
        }
        check(sateen_type_indexed_block(SAMPLES, 1, samples, SATEEN_I32, &bins));
        check(sateen_accumulate(window, &one, ones, owner, 0, bins, SATEEN_SUM));
        sateen_type_free(bins);
    }
    // After a flush, any barrier will do. Sateen serves other ranks while this one is inside MPI.
    check(sateen_flush_all(window));
    MPI_Barrier(MPI_COMM_WORLD);

    int expected[BINS_PER_RANK], wrong = 0;
    MPI_Reduce_scatter_block(tally, expected, BINS_PER_RANK, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int bin = 0; bin < BINS_PER_RANK; bin++) wrong += ((int *)base)[bin] != expected[bin];
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d ranks, %d wrong bins of %d\n", size, wrong, size * BINS_PER_RANK);

    free(tally);
    sateen_type_free(ones);
    check(sateen_window_free(window));
    check(sateen_finalize(world));
    MPI_Finalize();
    return wrong != 0;
}
