/* libarmci and libsateen, each with its own copy of Sateen, take turns in one process.
 * A forked child ends both, as an exit handler would, and harms neither. */
#include <armci.h>
#include <sateen_mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

int main(int count, char **arguments) {
    sateen_team *world;
    sateen_window *window;
    void *counters[4], *base;
    MPI_Init(&count, &arguments);
    CHECK(ARMCI_Init() == 0 && sateen_init_mpi(MPI_COMM_WORLD, &world) == 0);
    int size = sateen_team_size(world), next = (sateen_team_rank(world) + 1) % size;
    CHECK(size <= COUNT(counters) && ARMCI_Malloc(counters, sizeof(int)) == 0);
    CHECK(sateen_window_allocate(world, sizeof(int), 0, &base, &window) == 0);
    CHECK(ARMCI_Create_mutexes(1) == 0);
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        int failed = ARMCI_Destroy_mutexes() || ARMCI_Free(counters[sateen_team_rank(world)]) || ARMCI_Finalize();
        _exit(failed || sateen_window_free(window) == 0 || sateen_finalize(world) == 0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0 && ARMCI_Destroy_mutexes() == 0);
    for (int turn = 0, one = 1, theirs, ours; turn < 100; turn++) {
        ARMCI_Rmw(ARMCI_FETCH_AND_ADD, &theirs, counters[next], 1, next);
        CHECK(sateen_fetch_op(window, &one, &ours, SATEEN_I32, next, 0, SATEEN_SUM) == 0);
        CHECK(theirs == turn && ours == turn);
    }
    /* The one goes on after the other has ended. */
    CHECK(ARMCI_Free(counters[sateen_team_rank(world)]) == 0 && ARMCI_Finalize() == 0);
    CHECK(sateen_barrier(world) == 0 && *(int *)base == 100);
    CHECK(sateen_window_free(window) == 0 && sateen_finalize(world) == 0);
    if (next == 0) puts("passed");
    return MPI_Finalize();
}
