// Starts Sateen from an MPI communicator. The program's own MPI compiles these few lines, so the
// library links no MPI and works with any.

#ifndef SATEEN_MPI_H
#define SATEEN_MPI_H

#include <limits.h>
#include <mpi.h>

#include "sateen.h"

// The all-gather of sateen_init_mpi. `user` points at a communicator.
static inline int sateen_mpi_all_gather(const void *mine, size_t bytes, void *all, void *user) {
    if (bytes > INT_MAX) return MPI_ERR_COUNT;
    return MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, *(MPI_Comm *)user);
}

// A receive that nothing matches, so that a test of it always has MPI make progress.
static struct {
    char started, busy; // one thread at a time is busy, and from MPI_Finalize on it stays set
    MPI_Comm silent;
    MPI_Request receive;
} sateen_mpi_poll;

// The idle hook of sateen_init_mpi.
static inline void sateen_mpi_idle(void *user) {
    int done;
    (void)user;
    if (__atomic_test_and_set(&sateen_mpi_poll.busy, __ATOMIC_ACQUIRE)) return;
    MPI_Test(&sateen_mpi_poll.receive, &done, MPI_STATUS_IGNORE);
    __atomic_clear(&sateen_mpi_poll.busy, __ATOMIC_RELEASE);
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, and so calls this.
static inline int sateen_mpi_stop_idle(MPI_Comm self, int key, void *value, void *state) {
    (void)self, (void)key, (void)value, (void)state;
    while (__atomic_test_and_set(&sateen_mpi_poll.busy, __ATOMIC_ACQUIRE)) {}
    MPI_Cancel(&sateen_mpi_poll.receive);
    MPI_Wait(&sateen_mpi_poll.receive, MPI_STATUS_IGNORE);
    return MPI_Comm_free(&sateen_mpi_poll.silent);
}

// Makes sateen_mpi_idle ready, and gives the threads that MPI's thread level lets call it.
static inline sateen_idle_threads sateen_mpi_start_idle(void) {
    static char starting;
    int key, level;
    while (__atomic_test_and_set(&starting, __ATOMIC_ACQUIRE)) {}
    if (!sateen_mpi_poll.started) {
        // Unlike a duplicate, a split calls none of the program's attribute callbacks.
        MPI_Comm_split(MPI_COMM_SELF, 0, 0, &sateen_mpi_poll.silent);
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, sateen_mpi_poll.silent, &sateen_mpi_poll.receive);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sateen_mpi_stop_idle, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        MPI_Comm_free_keyval(&key);
        sateen_mpi_poll.started = 1;
    }
    __atomic_clear(&starting, __ATOMIC_RELEASE);
    MPI_Query_thread(&level);
    if (level == MPI_THREAD_MULTIPLE) return SATEEN_IDLE_ALL_THREADS;
    return level == MPI_THREAD_SERIALIZED ? SATEEN_IDLE_ALONE : SATEEN_IDLE_CALLER;
}

// Makes a job of the ranks of an intracommunicator, in its order. Collective over it, between
// MPI_Init and MPI_Finalize. Until MPI_Finalize, a long wait in Sateen keeps MPI's messages moving.
static inline int sateen_init_mpi(MPI_Comm communicator, sateen_team **world) {
    int started = 0, ended = 0, inter = 0, rank = 0, size = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    // Without a usable communicator the size stays 0, which is refused.
    if (started && !ended && communicator != MPI_COMM_NULL &&
        MPI_Comm_test_inter(communicator, &inter) == MPI_SUCCESS && !inter) {
        MPI_Comm_rank(communicator, &rank);
        MPI_Comm_size(communicator, &size);
    }
    int status = sateen_init_all_gather(rank, size, sateen_mpi_all_gather, &communicator, world);
    return status ? status : sateen_set_idle_hook(*world, sateen_mpi_start_idle(), sateen_mpi_idle, NULL);
}

#endif
