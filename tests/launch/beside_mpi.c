/* MPI and Sateen both join the launcher, which under PMI-1 means that they share one socket. */
#include <mpi.h>
#include <sateen.h>
#include <stdio.h>

int main(void) {
    int rank, sum;
    sateen_team *world;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (sateen_init(&world) || sateen_team_rank(world) != rank || sateen_finalize(world)) {
        fprintf(stderr, "rank %d: %s\n", rank, sateen_last_error());
        return 1;
    }
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d\n", sum);
    return MPI_Finalize();
}
