/* Groups, in which a member's rank differs from its world rank. */
#include "suite.h"

/* `members` are its world ranks. */
static void works_as_a_group(ARMCI_Group original, const int *members, int count) {
    ARMCI_Group group = original;
    int rank, size, last = members[count - 1], sum = 0;
    CHECK(ARMCI_Group_rank(&group, &rank) == 0 && members[rank] == me);
    ARMCI_Group_size(&group, &size);
    CHECK(size == count);
    MPI_Comm_size(*(MPI_Comm *)&group, &size);
    CHECK(size == count);
    for (int i = 0; i < count; i++) CHECK(ARMCI_Absolute_id(&group, i) == members[i]), sum += members[i];

    shared memory, published = {{NULL}};
    if (count % 2) ARMCI_Malloc_group(memory.at, sizeof(int), &group);
    else ARMCI_Malloc_group_memdev(memory.at, sizeof(int), &group, "dram");
    *(int *)memory.at[rank] = 0, published.at[rank] = memory.at[rank];
    armci_exchange_address_grp(published.at, count, &group);
    CHECK(!memcmp(published.at, memory.at, count * sizeof(void *)));
    ARMCI_Acc(ARMCI_ACC_INT, INTS(1), &me, memory.at[count - 1], sizeof(int), last);
    ARMCI_Fence(last);
    armci_msg_group_barrier(&group);
    int total = *(int *)memory.at[rank];
    armci_msg_group_bcast_scope(SCOPE_ALL, &total, sizeof total, last, &group);
    CHECK(total == sum);
    ARMCI_Free_group(memory.at[rank], &group);

#define SUMS(T, call, ...)                    \
    do {                                      \
        T mine = me;                          \
        call(__VA_ARGS__, &group);            \
        CHECK(mine == sum);                   \
    } while (0)
    SUMS(int, armci_msg_group_igop, &mine, 1, "+");
    SUMS(long, armci_msg_group_lgop, &mine, 1, "+");
    SUMS(long long, armci_msg_group_llgop, &mine, 1, "+");
    SUMS(float, armci_msg_group_fgop, &mine, 1, "+");
    SUMS(double, armci_msg_group_dgop, &mine, 1, "+");
    SUMS(double, armci_msg_group_gop_scope, SCOPE_MASTERS, &mine, 1, "+", ARMCI_DOUBLE);

    /* The members fall into pairs. */
    int first = rank / 2 * 2, heard = me;
    armci_grp_clus_brdcst(&heard, sizeof heard, first, first + 1 < count ? 2 : 1, &group);
    CHECK(heard == members[first]);
}

void groups(void) {
    ARMCI_Group world, half, copy, single, found;
    int members[MOST_RANKS], count = 0, rank, size;
    ARMCI_Group_get_world(&world);

    /* Disjoint lists in one call: the ranks of each parity, in reverse. */
    for (int member = ranks - 1; member >= 0; member--)
        if (member % 2 == me % 2) members[count++] = member;
    ARMCI_Group_create(count, members, &half);
    works_as_a_group(half, members, count);
    CHECK(!ARMCIX_Group_dup(&half, &copy));
    works_as_a_group(copy, members, count);

    /* A list names ranks of the default group, or of the given parent. */
    ARMCI_Group_set_default(&half);
    ARMCI_Group_get_default(&found);
    CHECK(found.comm == half.comm);
    for (int by_default = 0; by_default < 2; by_default++) {
        if (by_default) ARMCI_Group_create(1, INTS(0), &single);
        else ARMCI_Group_create_child(1, INTS(0), &single, &copy);
        if (me == members[0]) {
            works_as_a_group(single, members, 1);
        } else {
            ARMCI_Group_size(&single, &size);
            CHECK(ARMCI_Group_rank(&single, &rank) == 1 && rank == -1 && size == 0 && single.comm == MPI_COMM_NULL);
        }
        ARMCI_Group_free(&single);
    }
    /* A plain allocation is the world's, whatever the default. */
    shared memory = allocate(sizeof(int));
    CHECK(ARMCI_GetValueInt(memory.at[next], next) == 0);
    release(memory);

    ARMCI_Group_set_default(&world);
    ARMCI_Group_free(&copy), ARMCI_Group_free(&half);
    CHECK(half.comm == MPI_COMM_NULL);
}
