/* When operations take effect: order, handles, fences, flags, and targets that are busy elsewhere. */
#include "suite.h"

/* More than the network takes in one call. */
enum { LONG = 600000 };
static int data[LONG];

static void fill(int value) {
    for (int i = 0; i < LONG; i++) data[i] = value;
}

static int all_are(const int *values, int count, int value) {
    while (count > 0 && values[count - 1] == value) count--;
    return count == 0;
}

static void order_needs_no_fence(void) {
    shared memory = allocate(sizeof data);
    int *to = memory.at[next], *last = to + LONG - 1;
    armci_hdl_t handle;
    ARMCI_INIT_HANDLE(&handle);
    fill(1);
    ARMCI_PutValueInt(-1, last, next);
    ARMCI_Put(data, to, sizeof data, next);
    fill(2);
    ARMCI_NbAcc(ARMCI_ACC_INT, INTS(5), data, to, sizeof data, next, &handle);
    ARMCI_Wait(&handle);
    fill(0);
    CHECK(ARMCI_GetValueInt(last, next) == 11);
    ARMCI_PutValueInt(3, last, next);
    ARMCI_Get(to, data, sizeof data, next);
    CHECK(all_are(data, LONG - 1, 11) && data[LONG - 1] == 3);
    release(memory);
}

static void every_way_to_wait(void) {
    enum { PARTS = 300, PART = LONG / PARTS };
    enum { OWN_HANDLES, TESTED, ONE_HANDLE, AGGREGATE, COPIED, BY_RANK, ALL, FENCED, WAYS };
    shared memory = allocate(sizeof data);
    for (int i = 0; i < LONG; i++) ((int *)memory.at[me])[i] = me + 1;
    ARMCI_Barrier();
    for (int way = 0; way < WAYS; way++) {
        armci_hdl_t handles[PARTS];
        fill(0);
        /* Some programs never initialise a handle. */
        memset(handles, 0xa5, sizeof handles);
        for (int part = 1; part < PARTS; part++) ARMCI_INIT_HANDLE(&handles[part]);
        if (way == AGGREGATE) ARMCI_SET_AGGREGATE_HANDLE(handles);
        for (int part = 0; part < PARTS; part++) {
            armci_hdl_t *handle = way <= TESTED ? &handles[part] : way <= COPIED ? handles : NULL;
            int rank = part % ranks, *from = (int *)memory.at[rank] + part * PART;
            ARMCI_NbGet(from, data + part * PART, PART * sizeof(int), rank, handle);
        }
        if (way == ONE_HANDLE || way == AGGREGATE) ARMCI_Wait(handles);
        if (way == AGGREGATE) ARMCI_UNSET_AGGREGATE_HANDLE(handles);
        if (way == COPIED) handles[1] = handles[0], ARMCI_Wait(&handles[1]);
        if (way == ALL) ARMCI_WaitAll();
        if (way == FENCED) ARMCI_AllFence();
        for (int part = PARTS - 1; part >= 0; part--) {
            if (way == OWN_HANDLES) ARMCI_Wait(&handles[part]);
            if (way == BY_RANK) ARMCI_WaitProc(part % ranks);
            while (way == TESTED && ARMCI_Test(&handles[part]) != 0) sched_yield();
            CHECK(all_are(data + part * PART, PART, part % ranks + 1));
        }
        CHECK(ARMCI_Test(handles) == 0 && ARMCI_Wait(handles) == 0);
    }
    release(memory);
}

/* The scale, counts and strides are spoilt before the wait. There are more handles than are kept. */
static void arguments_die_and_handles_are_abandoned(void) {
    enum { ROUNDS = 20000 };
    shared memory = allocate(sizeof data);
    int scale = 3, counts[] = {4, LONG / 2}, strides[] = {8}, *to = memory.at[next];
    armci_hdl_t first, abandoned;
    fill(1);
    ARMCI_INIT_HANDLE(&first);
    ARMCI_NbAccS(ARMCI_ACC_INT, &scale, data, strides, to, strides, counts, 1, next, &first);
    scale = counts[0] = counts[1] = strides[0] = -1;
    for (int round = 0; round < ROUNDS; round++) {
        ARMCI_INIT_HANDLE(&abandoned);
        ARMCI_NbGet(to + 2 * round, data + 2 * round + 1, sizeof(int), next, &abandoned);
    }
    ARMCI_Wait(&first);
    ARMCI_Barrier();
    for (int i = 0; i < LONG; i++) CHECK(((int *)memory.at[me])[i] == (i % 2 ? 0 : 3));
    for (int round = 0; round < ROUNDS; round++) CHECK(data[2 * round + 1] == 3);
    release(memory);
}

/* The target sits in a plain receive, and then reads both allocations with plain loads. */
static void a_fence_delivers(void) {
    shared first = allocate(sizeof data), second = allocate(sizeof data);
    fill(4);
    if (me == 0) {
        ARMCI_Put(data, first.at[next], sizeof data, next);
        ARMCI_Acc(ARMCI_ACC_INT, INTS(2), data, second.at[next], sizeof data, next);
        ARMCI_Fence(next);
        if (ranks > 1) MPI_Send(NULL, 0, MPI_INT, next, 0, MPI_COMM_WORLD);
    }
    if (previous == 0) {
        if (ranks > 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(all_are(second.at[me], LONG, 8) && all_are(first.at[me], LONG, 4));
    }
    release(first), release(second);
}

/* The target only watches the flag, which lies in another allocation. */
static void a_flag_follows_its_data(void) {
    shared memory = allocate(sizeof data), flags = allocate(sizeof(int));
    for (int round = 1; round <= 2; round++) {
        int *to = memory.at[next], *flag = flags.at[next];
        fill(round);
        if (round == 1) ARMCI_Put_flag(data, to, sizeof data, flag, round, next);
        else ARMCI_PutS_flag(data, INTS(8), to, INTS(8), INTS(4, LONG / 2), 1, flag, round, next);
        watch(flags.at[me], round);
        for (int i = LONG - 1; i >= 0; i--) CHECK(((int *)memory.at[me])[i] == (i % 2 ? 1 : round));
        armci_msg_barrier();
    }
    release(memory), release(flags);
}

/* Rank 1 comes to each collective only after a message that needs rank 0's MPI to keep working. */
static void the_programs_messages_advance(void) {
    MPI_Datatype scattered;
    MPI_Type_vector(LONG / 2, 1, 2, MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    shared memory;
    for (int call = 0; ranks > 1 && call < 3; call++) {
        MPI_Request request = MPI_REQUEST_NULL;
        fill(me == 0 ? call + 1 : 0);
        if (me == 0) MPI_Isend(data, 1, scattered, 1, 0, MPI_COMM_WORLD, &request);
        if (me == 1) MPI_Recv(data, 1, scattered, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (call == 0) ARMCI_Malloc(memory.at, 8);
        if (call == 1) ARMCI_Barrier();
        if (call == 2) release(memory);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(me > 1 || data[LONG - 2] == call + 1);
    }
    MPI_Type_free(&scattered);
    ARMCIX_Progress();
}

/* Rank 1 unlocks only after such a message. Meanwhile another lies unreceived at rank 0. */
static void they_advance_during_a_lock(void) {
    MPI_Datatype scattered;
    MPI_Request request;
    MPI_Type_vector(LONG / 2, 1, 2, MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    ARMCI_Create_mutexes(1);
    fill(me == 0);
    if (me == 1) {
        ARMCI_Lock(0, 0);
        MPI_Isend(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, &request);
        MPI_Recv(data, 1, scattered, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (me == 0) {
        MPI_Probe(1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Isend(data, 1, scattered, 1, 0, MPI_COMM_WORLD, &request);
        ARMCI_Lock(0, 0);
        MPI_Recv(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (me < 2) {
        ARMCI_Unlock(0, 0);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(data[LONG - 2] == 1);
    }
    ARMCI_Destroy_mutexes();
    MPI_Type_free(&scattered);
}

void completion(void) {
    order_needs_no_fence();
    every_way_to_wait();
    arguments_die_and_handles_are_abandoned();
    a_fence_delivers();
    a_flag_follows_its_data();
    the_programs_messages_advance();
    if (ranks > 1) they_advance_during_a_lock();
}
