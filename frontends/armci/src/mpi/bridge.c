/* All that depends on which MPI is in use, so that the Rust side is built once for all of them.
 * mod.rs declares these functions; a status is MPI's own. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "armci.h"
#include "sateen_mpi.h"

/* MPI_Comm is an int in some libraries and a pointer in others. */
typedef intptr_t communicator;
#define COMM(handle) ((MPI_Comm)(handle))

/* A rank's membership of a group. Outside it, `rank` is -1. */
typedef struct {
    communicator handle;
    int rank, size;
} membership;

void bridge_pause(unsigned turn);
int bridge_initialise(communicator world);
int bridge_initialise_ahead(communicator world);

int ARMCI_Init_thread_comm(int level, MPI_Comm world) {
    (void)level; /* every call is thread safe */
    return bridge_initialise((communicator)world);
}

int ARMCI_Init_mpi_comm(MPI_Comm world) {
    return world != MPI_COMM_NULL && bridge_initialise_ahead((communicator)world) == 0;
}

int bridge_is_running(void) {
    int initialised = 0, finalised = 0;
    MPI_Initialized(&initialised);
    MPI_Finalized(&finalised);
    return initialised && !finalised;
}

void bridge_describe_error(int status, char *text, size_t room) {
    char full[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(status, full, &length);
    snprintf(text, room, "%s", full);
}

void bridge_abort(int code) {
    if (bridge_is_running()) MPI_Abort(MPI_COMM_WORLD, code);
    exit(code);
}

double bridge_time(void) { return MPI_Wtime(); }

/* Makes bridge_idle ready. Gives mod.rs's Callers. */
int bridge_start_idle(void) {
    sateen_idle_threads threads = sateen_mpi_start_idle();
    return threads == SATEEN_IDLE_CALLER ? 0 : threads == SATEEN_IDLE_ALONE ? 1 : 2;
}

void bridge_idle(void) { sateen_mpi_idle(NULL); }

static membership membership_of(MPI_Comm comm) {
    membership member = {(communicator)comm, -1, 0};
    if (comm != MPI_COMM_NULL) {
        MPI_Comm_rank(comm, &member.rank);
        MPI_Comm_size(comm, &member.size);
    }
    return member;
}

membership bridge_world(void) { return membership_of(MPI_COMM_WORLD); }

membership bridge_load_group(const ARMCI_Group *group) {
    return (membership){(communicator)group->comm, group->rank, group->size};
}

/* A null `member` is one of no group. */
void bridge_store_group(ARMCI_Group *group, const membership *member) {
    membership stored = member ? *member : membership_of(MPI_COMM_NULL);
    *group = (ARMCI_Group){COMM(stored.handle), MPI_COMM_NULL, NULL, NULL, stored.rank, stored.size};
}

int bridge_duplicate(communicator parent, membership *child) {
    MPI_Comm comm = MPI_COMM_NULL;
    int status = MPI_Comm_dup(COMM(parent), &comm);
    *child = membership_of(comm);
    return status;
}

/* A negative colour joins none. */
int bridge_split(communicator parent, int colour, int key, membership *child) {
    MPI_Comm comm = MPI_COMM_NULL;
    int status = MPI_Comm_split(COMM(parent), colour < 0 ? MPI_UNDEFINED : colour, key, &comm);
    *child = membership_of(comm);
    return status;
}

int bridge_is_congruent(communicator one, communicator other) {
    int result = MPI_UNEQUAL;
    MPI_Comm_compare(COMM(one), COMM(other), &result);
    return result == MPI_IDENT || result == MPI_CONGRUENT;
}

int bridge_free(communicator handle) {
    MPI_Comm comm = COMM(handle);
    return MPI_Comm_free(&comm);
}

/* Waits for a request that started with `status`. A blocking MPI call would leave other ranks'
 * one-sided operations to the progress thread, and in MPICH it never gives up its core. */
static int finish(int status, MPI_Request *request) {
    int done = 0;
    for (unsigned turn = 0; status == MPI_SUCCESS && !done; turn++) {
        if (turn > 0) bridge_pause(turn);
        status = MPI_Test(request, &done, MPI_STATUS_IGNORE);
    }
    return status;
}

/* Whether no rank loses by another's blocking call. All ranks agree, since the two kinds of
 * collective do not match each other. */
static int may_block;

void bridge_allow_blocking(int allowed) { may_block = allowed; }

int bridge_barrier(communicator handle) {
    MPI_Request request;
    if (may_block) return MPI_Barrier(COMM(handle));
    return finish(MPI_Ibarrier(COMM(handle), &request), &request);
}

/* Blocking collectives start sooner and have the better algorithms for long data. Once all members
 * have met, none of them is waiting for a one-sided operation. */
static int blocks(communicator handle, long bytes) {
    enum { LONG_DATA = 64 << 10 };
    return may_block || (bytes >= LONG_DATA && bridge_barrier(handle) == MPI_SUCCESS);
}

int bridge_broadcast(communicator handle, void *data, int bytes, int root) {
    MPI_Request request;
    if (blocks(handle, bytes)) return MPI_Bcast(data, bytes, MPI_BYTE, root, COMM(handle));
    return finish(MPI_Ibcast(data, bytes, MPI_BYTE, root, COMM(handle), &request), &request);
}

int bridge_all_gather(communicator handle, const void *mine, void *all, int bytes) {
    MPI_Request request;
    if (blocks(handle, bytes)) return MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, COMM(handle));
    return finish(MPI_Iallgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, COMM(handle), &request), &request);
}

/* `type` is an armci_type_e, and `operation` is mod.rs's Operation. */
int bridge_all_reduce(communicator handle, void *data, int count, int type, int operation) {
    const MPI_Datatype types[] = {MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_FLOAT, MPI_DOUBLE};
    const MPI_Op operations[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN, MPI_LAND, MPI_LOR, MPI_BAND, MPI_BOR};
    MPI_Request request;
    MPI_Datatype each = types[type];
    MPI_Op combine = operations[operation];
    if (blocks(handle, count * (long)sizeof(double)))
        return MPI_Allreduce(MPI_IN_PLACE, data, count, each, combine, COMM(handle));
    return finish(MPI_Iallreduce(MPI_IN_PLACE, data, count, each, combine, COMM(handle), &request), &request);
}

int bridge_send(communicator handle, const void *data, int bytes, int to, int tag) {
    MPI_Request request;
    return finish(MPI_Isend(data, bytes, MPI_BYTE, to, tag, COMM(handle), &request), &request);
}

/* Receives from `*rank`, or from anyone if that is negative, and tells the sender and the length.
 * A message longer than `room` is not delivered. */
int bridge_receive(communicator handle, void *data, int room, int tag, int *rank, int *bytes) {
    MPI_Message message;
    MPI_Status envelope;
    MPI_Request request;
    int found = 0, from = *rank < 0 ? MPI_ANY_SOURCE : *rank;
    for (unsigned turn = 0; !found; turn++) {
        if (turn > 0) bridge_pause(turn);
        int status = MPI_Improbe(from, tag, COMM(handle), &found, &message, &envelope);
        if (status != MPI_SUCCESS) return status;
    }
    *rank = envelope.MPI_SOURCE;
    MPI_Get_count(&envelope, MPI_BYTE, bytes);
    if (*bytes > room) return MPI_SUCCESS;
    return finish(MPI_Imrecv(data, room, MPI_BYTE, &message, &request), &request);
}
