// The argument's two letters say which library starts first, and which ends first: m or s.
#include <mpi.h>

#include "check.h"

int main(int argc, char **argv) {
    static int word;
    int sum, rank;
    if (argv[1][0] == 's') shmem_init();
    MPI_Init(&argc, &argv);
    if (argv[1][0] == 'm') shmem_init();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    shmem_int_p(&word, 2, next), shmem_barrier_all();
    MPI_Allreduce(&word, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(rank == me && sum == 2 * pes);
    if (argv[1][1] == 's') shmem_finalize();
    MPI_Finalize();
    if (argv[1][1] == 'm') shmem_finalize();
    if (rank == 0) puts("passed");
    return 0;
}
