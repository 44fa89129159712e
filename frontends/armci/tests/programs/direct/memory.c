/* Allocation, and finding an address among many allocations. */
#include <stdint.h>

#include "suite.h"

static void owners_may_be_empty(void) {
    shared none, last;
    CHECK(!ARMCI_Malloc(none.at, 0) && !ARMCI_Malloc_memdev(last.at, me == ranks - 1 ? sizeof(int) : 0, "dram"));
    for (int rank = 0; rank < ranks; rank++) CHECK(!none.at[rank] && !last.at[rank] == (rank != ranks - 1));
    CHECK(!ARMCI_Free(NULL));
    if (me == 0) ARMCI_PutValueInt(5, last.at[ranks - 1], ranks - 1);
    ARMCI_Barrier();
    CHECK(!last.at[me] || *(int *)last.at[me] == 5);
    CHECK(!ARMCI_Free_memdev(last.at[me]));
}

/* Allocations die out of order, so addresses come back in other windows and with other sizes. */
static void addresses_are_reused(void) {
    enum { LIVE = 7, ROUNDS = 30 };
    shared live[LIVE];
    int lengths[LIVE], marks[LIVE];
    for (int round = 0; round < ROUNDS; round++) {
        int slot = round * 3 % LIVE;
        if (round >= LIVE) {
            int *end = (int *)live[slot].at[next] + lengths[slot] - 1;
            CHECK(ARMCI_GetValueInt(end, next) == marks[slot]);
            release(live[slot]);
        }
        lengths[slot] = 1 + round % 4 * 700, marks[slot] = round + 1;
        live[slot] = allocate(lengths[slot] * sizeof(int));
        ARMCI_PutValueInt(marks[slot], (int *)live[slot].at[next] + lengths[slot] - 1, next);
        ARMCI_Barrier();
        CHECK(((int *)live[slot].at[me])[lengths[slot] - 1] == marks[slot]);
    }
    for (int slot = 0; slot < LIVE; slot++) release(live[slot]);
}

/* Each rank publishes an address of its own. */
static void addresses_mean_the_same_everywhere(void) {
    shared memory = allocate(2 * sizeof(int)), published = {{NULL}};
    int *local = ARMCI_Malloc_local(sizeof(int)), *second = (int *)memory.at[me] + 1;
    CHECK((uintptr_t)local % 16 == 0);
    *second = me + 1, published.at[me] = second;
    armci_exchange_address(published.at, ranks);
    ARMCI_Get(published.at[next], local, sizeof(int), next);
    CHECK(*local == next + 1 && !ARMCI_Free_local(local));
    release(memory);
}

void memory(void) {
    owners_may_be_empty();
    addresses_are_reused();
    addresses_mean_the_same_everywhere();
}
