// On two ranks, at the thread level that the argument numbers from 0: a wait in Sateen keeps MPI
// moving, and calls it only where that level allows.
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <sateen_mpi.h>
#include <time.h>

#include "check.h"

static sateen_team *world;
static int polls;

int MPI_Test(MPI_Request *request, int *done, MPI_Status *status) {
    __atomic_add_fetch(&polls, 1, __ATOMIC_RELAXED);
    return PMPI_Test(request, done, status);
}

// Rank 1 comes to the barrier only once rank 0's MPI has sent all of a long, strided message.
static void *send_across_a_barrier(void *unused) {
    static double message[1 << 19];
    MPI_Datatype strided;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Type_vector(1 << 16, 3, 8, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    if (sateen_team_rank(world) == 0) MPI_Isend(message, 1, strided, 1, 0, MPI_COMM_WORLD, &request);
    else MPI_Recv(message, 1, strided, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    OK(sateen_barrier(world));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&strided);
    return unused;
}

static void *wait_long_with_no_mpi_call(void *unused) {
    int before = polls;
    if (sateen_team_rank(world) == 1) nanosleep(&(struct timespec){0, 30000000}, NULL);
    OK(sateen_barrier(world));
    CHECK(polls == before);
    return unused;
}

static void *meet(void *barrier) {
    pthread_barrier_wait(barrier);
    return NULL;
}

int main(int count, char **arguments) {
    const int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE};
    int wanted = levels[atoi(arguments[1])], level;
    pthread_t other;
    MPI_Init_thread(&count, &arguments, wanted, &level);
    CHECK(level == wanted);
    OK(sateen_init_mpi(MPI_COMM_WORLD, &world));
    send_across_a_barrier(NULL);
    if (level != MPI_THREAD_SINGLE) {
        int may_call = level == MPI_THREAD_MULTIPLE;
        CHECK(!pthread_create(&other, NULL, may_call ? send_across_a_barrier : wait_long_with_no_mpi_call, NULL));
        CHECK(!pthread_join(other, NULL));
    }
    if (level == MPI_THREAD_SERIALIZED) {
        // For all that Sateen knows, the other thread is inside MPI.
        pthread_barrier_t both;
        CHECK(!pthread_barrier_init(&both, NULL, 2) && !pthread_create(&other, NULL, meet, &both));
        wait_long_with_no_mpi_call(NULL);
        meet(&both);
        CHECK(!pthread_join(other, NULL));
    }
    MPI_Finalize();
    wait_long_with_no_mpi_call(NULL);
    OK(sateen_finalize(world));
    return 0;
}
