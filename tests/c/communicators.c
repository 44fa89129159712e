// Each half of an MPI job, in reverse order, becomes a job of its own.
#include <sateen_mpi.h>

#include "check.h"

int main(int count, char **arguments) {
    sateen_team *world = NULL;
    MPI_Comm half;
    int rank, half_rank, half_size;
    FAILS(sateen_init_mpi(MPI_COMM_WORLD, &world), ARGUMENT, "live intracommunicator");
    MPI_Init(&count, &arguments);
    FAILS(sateen_init_mpi(MPI_COMM_NULL, &world), ARGUMENT, "live intracommunicator");

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Comm_rank(half, &half_rank);
    MPI_Comm_size(half, &half_size);
    OK(sateen_init_mpi(half, &world));
    MPI_Comm_free(&half);
    MPI_Finalize();

    CHECK(sateen_team_rank(world) == half_rank && sateen_team_size(world) == half_size);
    int32_t first = rank;
    OK(sateen_broadcast(world, &first, sizeof first, 0));
    CHECK(first == rank % 2 + 2 * (half_size - 1));
    OK(sateen_finalize(world));
    return 0;
}
