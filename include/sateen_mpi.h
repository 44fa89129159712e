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

// Makes a job of the ranks of an intracommunicator, in its order. Collective over it, between
// MPI_Init and MPI_Finalize. Sateen makes no MPI call after this returns.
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
    return sateen_init_all_gather(rank, size, sateen_mpi_all_gather, &communicator, world);
}

#endif
