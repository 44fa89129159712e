/* Global Arrays, started through TCGMSG as NWChem does, on two or more ranks. */
#include <ga-mpi.h>
#include <ga.h>
#include <macdecls.h>
#include <tcgmsg.h>

#include "check.h"

enum { SIDE = 20, CELLS = SIDE * SIDE };
static int me, ranks;
static double all[CELLS];

static int square(void) {
    int array = NGA_Create(C_DBL, 2, INTS(SIDE, SIDE), "square", NULL);
    GA_Zero(array);
    return array;
}

static void fetch(int array) {
    GA_Sync();
    NGA_Get(array, INTS(0, 0), INTS(SIDE - 1, SIDE - 1), all, INTS(SIDE));
    GA_Sync();
}

/* Each cell holds its own index. */
static int numbered(int array) {
    for (int i = 0; i < CELLS; i++) all[i] = i;
    if (me == 0) NGA_Put(array, INTS(0, 0), INTS(SIDE - 1, SIDE - 1), all, INTS(SIDE));
    GA_Sync();
    return array;
}

static void patches_span_owners(void) {
    int array = numbered(square());
    ga_nbhdl_t handles[SIDE];
    double row[SIDE];
    for (int i = 0; i < SIDE; i++) row[i] = i;
    for (int i = 1; i < SIDE; i++) NGA_NbAcc(array, INTS(i, 2), INTS(i, 17), row + 2, INTS(SIDE), &(double){i}, &handles[i]);
    for (int i = 1; i < SIDE; i++)
        while (!NGA_NbTest(&handles[i])) sched_yield();
    NGA_Acc(array, INTS(0, 0), INTS(SIDE - 1, 0), row, INTS(1), &(double){-1});
    fetch(array);
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            CHECK(all[i * SIDE + j] == i * SIDE + j + ranks * (j == 0 ? -i : j >= 2 && j <= 17 ? i * j : 0));
    GA_Destroy(array);
}

static void lists_repeat_elements(void) {
    int array = square(), cells[][2] = {{19, 19}, {0, 3}, {19, 19}, {10, 0}, {0, 3}};
    double values[] = {1, 2, 3, 4, 5}, back[COUNT(values)];
    /* Global Arrays reverses the list, so its first value is the one that stays. */
    if (me == 0) NGA_Scatter_flat(array, values, *cells, COUNT(values));
    GA_Sync();
    NGA_Scatter_acc_flat(array, values, *cells, COUNT(values), &(double){10});
    GA_Sync();
    NGA_Gather_flat(array, back, *cells, COUNT(values));
    CHECK(back[0] == 1 + 40 * ranks && back[2] == back[0] && back[3] == 4 + 40 * ranks);
    CHECK(back[1] == 2 + 70 * ranks && back[4] == back[1]);
    GA_Destroy(array);
}

static void ghost_cells_wrap_around(void) {
    int array = numbered(NGA_Create_ghosts(C_DBL, 2, INTS(SIDE, SIDE), INTS(1, 1), "haloed", NULL));
    int low[2], high[2], sizes[2], pitch;
    double *mine;
    GA_Update_ghosts(array);
    NGA_Distribution(array, me, low, high);
    NGA_Access_ghosts(array, sizes, &mine, &pitch);
    for (int i = 0; i < sizes[0]; i++)
        for (int j = 0; j < sizes[1]; j++)
            CHECK(mine[i * pitch + j] == (low[0] + i + SIDE - 1) % SIDE * SIDE + (low[1] + j + SIDE - 1) % SIDE);
    GA_Destroy(array);
}

/* A mirrored array has a copy on each node, and Global Arrays adds them up through pointers. */
static void mirrors_merge(void) {
    int array = NGA_Create_config(C_DBL, 2, INTS(SIDE, SIDE), "mirrored", NULL, GA_Pgroup_get_mirror());
    for (int i = 0; i < CELLS; i++) all[i] = me + 1;
    NGA_Put(array, INTS(0, 0), INTS(SIDE - 1, SIDE - 1), all, INTS(SIDE));
    GA_Merge_mirrored(array);
    fetch(array);
    CHECK(all[0] == ranks * (ranks + 1) / 2 && all[CELLS - 1] == all[0]);
    GA_Destroy(array);
}

/* All but rank 0 form a group. Its array is so short that only one member owns any of it. */
static void a_group_with_empty_owners(void) {
    int members[16], group, rank, root = me;
    for (int i = 0; i < ranks - 1; i++) members[i] = me == 0 ? 0 : i + 1;
    group = GA_Pgroup_create(members, me == 0 ? 1 : ranks - 1);
    MPI_Comm_rank(GA_MPI_Comm_pgroup(group), &rank);
    CHECK(rank == (me == 0 ? 0 : me - 1));
    GA_Pgroup_brdcst(group, &root, sizeof root, 0);
    CHECK(root == (me != 0));
    int counter = NGA_Create_config(C_LONG, 1, INTS(1), "counter", NULL, group);
    GA_Zero(counter);
    NGA_Read_inc(counter, INTS(0), 2);
    GA_Pgroup_sync(group);
    CHECK(NGA_Read_inc(counter, INTS(0), 0) == 2 * GA_Pgroup_nnodes(group));
    GA_Destroy(counter);
    GA_Pgroup_destroy(group);
}

/* Global Arrays makes one ARMCI mutex of the two. */
static void tasks_are_drawn_once(void) {
    int array = square();
    CHECK(GA_Create_mutexes(2));
    for (long task; (task = tcg_nxtval(ranks)) < 40;) {
        double sum;
        GA_Lock(0), GA_Lock(1);
        NGA_Get(array, INTS(SIDE - 1, 0), INTS(SIDE - 1, 0), &sum, INTS(1));
        NGA_Put(array, INTS(SIDE - 1, 0), INTS(SIDE - 1, 0), &(double){sum + task}, INTS(1));
        GA_Unlock(1), GA_Unlock(0);
    }
    fetch(array);
    CHECK(all[CELLS - SIDE] == 780 && GA_Destroy_mutexes());
    GA_Destroy(array);
}

static void algebra(void) {
    int array = numbered(square()), product = square(), where[2];
    double most;
    GA_Dgemm('n', 't', SIDE, SIDE, SIDE, 1, array, array, 0, product);
    fetch(product);
    for (int i = 0; i < CELLS; i++) {
        double sum = 0;
        for (int k = 0; k < SIDE; k++) sum += (i / SIDE * SIDE + k) * (i % SIDE * SIDE + k);
        CHECK(all[i] == sum);
    }
    NGA_Select_elem(product, "max", &most, where);
    CHECK(most == all[CELLS - 1] && where[0] == SIDE - 1 && where[1] == SIDE - 1);
    GA_Destroy(array), GA_Destroy(product);
}

int main(int count, char **arguments) {
    tcg_pbegin(count, arguments);
    GA_Initialize();
    me = GA_Nodeid(), ranks = GA_Nnodes();
    CHECK(MA_init(C_DBL, 1 << 20, 1 << 20));
    patches_span_owners();
    lists_repeat_elements();
    ghost_cells_wrap_around();
    mirrors_merge();
    a_group_with_empty_owners();
    tasks_are_drawn_once();
    algebra();
    GA_Terminate();
    if (me == 0) puts("passed");
    tcg_pend();
    return 0;
}
