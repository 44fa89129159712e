#include "suite.h"

int me, ranks, next, previous;

shared allocate(long bytes) {
    shared memory;
    CHECK(ARMCI_Malloc(memory.at, bytes) == 0);
    memset(memory.at[me], 0, bytes);
    ARMCI_Barrier();
    return memory;
}

void release(shared memory) { CHECK(ARMCI_Free(memory.at[me]) == 0); }

static void each_rank_is_a_node(void) {
    ARMCI_Group world;
    ARMCI_Group_get_world(&world);
    ARMCI_Set_shm_limit(1);
    CHECK(!ARMCI_Uses_shm() && !ARMCI_Uses_shm_grp(&world));
    CHECK(armci_domain_count(ARMCI_DOMAIN_SMP) == ranks && armci_domain_my_id(ARMCI_DOMAIN_SMP) == me);
    for (int rank = 0; rank < ranks; rank++) {
        CHECK(ARMCI_Same_node(rank) == (rank == me));
        CHECK(armci_domain_same_id(ARMCI_DOMAIN_SMP, rank) == (rank == me));
        CHECK(armci_domain_nprocs(ARMCI_DOMAIN_SMP, rank) == 1);
        CHECK(armci_domain_id(ARMCI_DOMAIN_SMP, rank) == rank);
        CHECK(armci_domain_glob_proc_id(ARMCI_DOMAIN_SMP, rank, 0) == rank);
    }
}

/* It ends with an allocation and mutexes still alive, as programs do. */
static void only_the_last_finalize_ends_it(void) {
    shared counter = allocate(sizeof(int));
    ARMCI_Create_mutexes(1);
    for (int earlier = 0; earlier < 2; earlier++) {
        CHECK(ARMCI_Finalize() == 0 && ARMCI_Initialized());
        ARMCI_PutValueInt(earlier + 1, counter.at[next], next);
        CHECK(ARMCI_GetValueInt(counter.at[next], next) == earlier + 1);
    }
    ARMCI_Cleanup();
    CHECK(ARMCI_Finalize() == 0 && !ARMCI_Initialized());
    CHECK(ARMCI_Finalize() == 0);
}

/* Its world is then the ranks of one parity, in reverse. */
static void it_starts_again_on_a_communicator(void) {
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, me % 2, -me, &half);
    CHECK(ARMCI_Init_thread_comm(MPI_THREAD_SINGLE, half) == 0);
    MPI_Comm_rank(half, &me);
    MPI_Comm_size(half, &ranks);
    MPI_Comm_free(&half);
    CHECK(armci_msg_me() == me && armci_msg_nproc() == ranks);
    shared sum = allocate(sizeof(int));
    ARMCI_Create_mutexes(1);
    ARMCI_Acc(ARMCI_ACC_INT, INTS(1), INTS(me + 1), sum.at[0], sizeof(int), 0);
    ARMCI_Barrier();
    CHECK(ARMCI_GetValueInt(sum.at[0], 0) == ranks * (ranks + 1) / 2);
    ARMCI_Finalize();
}

/* As Global Arrays 5.9 starts on a communicator: with or without a second init, and one finalize. */
static void an_init_on_a_communicator_stands_in_for_the_next(int count, char **arguments) {
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(ARMCI_Init_mpi_comm(MPI_COMM_NULL) == 0 && !ARMCI_Initialized());
    CHECK(ARMCI_Init_mpi_comm(MPI_COMM_SELF) == 1 && ARMCI_Init() == 0 && armci_msg_nproc() == 1);
    CHECK(ARMCI_Finalize() == 0 && !ARMCI_Initialized());
    CHECK(ARMCI_Init_mpi_comm(MPI_COMM_SELF) == 1 && ARMCI_Finalize() == 0 && !ARMCI_Initialized());

    CHECK(ARMCI_Init() == 0 && armci_msg_nproc() == ranks);
    CHECK(ARMCI_Init_mpi_comm(MPI_COMM_WORLD) == 1 && ARMCI_Init_args(&count, &arguments) == 0);
    CHECK(ARMCI_Init() == 0);
    for (int left = 2; left >= 0; left--) CHECK(ARMCI_Finalize() == 0 && !ARMCI_Initialized() == !left);
}

int main(int count, char **arguments) {
    int level;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &level);
    CHECK(!ARMCI_Initialized());
    CHECK(ARMCI_Init() == 0 && ARMCI_Init_args(&count, &arguments) == 0 && ARMCI_Init_thread(level) == 0);
    me = armci_msg_me(), ranks = armci_msg_nproc();
    next = (me + 1) % ranks, previous = (me + ranks - 1) % ranks;
    CHECK(ranks <= MOST_RANKS);
    int reports = me == 0;

    each_rank_is_a_node();
    transfers();
    completion();
    atomics();
    memory();
    groups();
    messages();
    only_the_last_finalize_ends_it();
    it_starts_again_on_a_communicator();
    an_init_on_a_communicator_stands_in_for_the_next(count, arguments);

    MPI_Finalize();
    if (reports) puts("passed");
    return 0;
}
