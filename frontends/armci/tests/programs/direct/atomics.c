/* Read-modify-write, accumulates that race with it, threads, and mutexes. */
#include <pthread.h>

#include "suite.h"

static void each_operation(void) {
    shared memory = allocate(2 * sizeof(long));
    long *wide = memory.at[next], big = 1L << 40;
    int *narrow = (int *)(wide + 1), small[2] = {9, -1};
    CHECK(!ARMCI_Rmw(ARMCI_SWAP, small, narrow, 1000, next) && small[0] == 0);
    CHECK(!ARMCI_Rmw(ARMCI_FETCH_AND_ADD, small, narrow, -10, next) && small[0] == 9 && small[1] == -1);
    CHECK(ARMCI_GetValueInt(narrow, next) == -1 && ARMCI_GetValueInt(narrow + 1, next) == 0);
    CHECK(!ARMCI_Rmw(ARMCI_SWAP_LONG, &big, wide, 1000, next) && big == 0);
    CHECK(!ARMCI_Rmw(ARMCI_FETCH_AND_ADD_LONG, &big, wide, -1, next) && big == 1L << 40);
    CHECK(ARMCI_GetValueLong(wide, next) == (1L << 40) - 1);
    release(memory);
}

enum { THREADS = 2, ROUNDS = 100, WIDTH = 512, COUNTER = 300 };

static void *race(void *argument) {
    int *sums = argument, ones[WIDTH], last = -1, drawn;
    for (int i = 0; i < WIDTH; i++) ones[i] = 1;
    armci_hdl_t handle;
    for (int round = 0; round < ROUNDS; round++) {
        ARMCI_INIT_HANDLE(&handle);
        ARMCI_NbAcc(ARMCI_ACC_INT, INTS(1), ones, sums, sizeof ones, 0, &handle);
        ARMCI_Rmw(ARMCI_FETCH_AND_ADD, &drawn, sums + COUNTER, 1, 0);
        ARMCI_Wait(&handle);
        CHECK(drawn > last);
        last = drawn;
    }
    return NULL;
}

/* Threads of all ranks, the owner too, add to rank 0 while the main threads change the allocations. */
static void no_update_is_lost(void) {
    shared sums = allocate(WIDTH * sizeof(int));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, race, sums.at[0]));
    for (int i = 0; i < 5; i++) release(allocate(8));
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_join(threads[i], NULL));
    ARMCI_Barrier();
    for (int i = 0; me == 0 && i < WIDTH; i++)
        CHECK(((int *)sums.at[0])[i] == (i == COUNTER ? 2 : 1) * ranks * THREADS * ROUNDS);
    release(sums);
}

static void the_owner_computes(void) {
    shared counter = allocate(sizeof(int));
    int drawn;
    for (int task = 0; me != 0 && task < 20; task++) ARMCI_Rmw(ARMCI_FETCH_AND_ADD, &drawn, counter.at[0], 1, 0);
    if (me == 0) watch(counter.at[0], 20 * (ranks - 1));
    release(counter);
}

/* Rank r hosts r mutexes, or one if it is alone. The guarded counter is at another rank. */
static void mutexes_exclude(void) {
    shared counter = allocate(sizeof(int));
    int host = ranks - 1, hosted = ranks == 1 ? 1 : me, mutex = ranks == 1 ? 0 : host - 1;
    CHECK(!ARMCI_Create_mutexes(hosted));
    for (int round = 0; round < 30; round++) {
        ARMCI_Lock(mutex, host);
        int seen = ARMCI_GetValueInt(counter.at[0], 0);
        sched_yield();
        ARMCI_PutValueInt(seen + 1, counter.at[0], 0);
        ARMCI_Unlock(mutex, host);
    }
    CHECK(!ARMCI_Destroy_mutexes());
    CHECK(ARMCI_GetValueInt(counter.at[0], 0) == 30 * ranks);
    release(counter);
}

/* The set's group is the world in reverse, and is freed before the set. A mutex that is taken twice
 * stays taken after one unlock. */
static void further_sets_of_mutexes(void) {
    ARMCI_Group world, reversed;
    ARMCI_Group_get_world(&world);
    ARMCIX_Group_split(&world, 0, -me, &reversed);
    armcix_mutex_hdl_t set = ARMCIX_Create_mutexes_hdl(me + 2, &reversed);
    ARMCI_Group_free(&reversed);
    ARMCIX_Lock_hdl(set, me + 1, me);
    armci_msg_barrier();
    CHECK(ARMCIX_Trylock_hdl(set, me + 1, me) == 0);
    ARMCIX_Unlock_hdl(set, me + 1, me);
    armci_msg_barrier();
    CHECK(ARMCIX_Trylock_hdl(set, next + 1, next) == (next != me) && ARMCIX_Trylock_hdl(set, 0, next) == 0);
    armci_msg_barrier();
    ARMCIX_Unlock_hdl(set, me + 1, me);
    ARMCIX_Lock_hdl(set, next + 1, next);
    CHECK(!ARMCIX_Destroy_mutexes_hdl(set));
}

void atomics(void) {
    each_operation();
    no_update_is_lost();
    the_owner_computes();
    mutexes_exclude();
    further_sets_of_mutexes();
}
