#include <complex.h>

#include "suite.h"

#define WORLD SHMEM_TEAM_WORLD
#define ARRAYS(T) \
    T *from = room, *to = from + 32; \
    clear_room(); \
    FOR(i, 32) from[i] = (T)(me + i % 8 + 1); \
    shmem_sync_all()
static long sync[SHMEM_SYNC_SIZE];

#define MOVES(N, T) \
    static void moves##N(void) { \
        ARRAYS(T); \
        CHECK(!shmem_broadcast(WORLD, to, from, 2, pes - 1) && to[1] == (T)(pes + 1) && to[2] == 0); \
        CHECK(!shmem##N##_fcollect(WORLD, to, from, 2) && to[2 * pes - 1] == (T)(pes + 1)); \
        CHECK(!shmem_collect(WORLD, to, from, (size_t)me) && (pes < 3 || (to[0] == 2 && to[2] == 4))); \
        CHECK(!shmem##N##_alltoall(WORLD, to, from, 2)); \
        FOR(pe, pes) CHECK(to[2 * pe + 1] == (T)(pe + 2 * me + 2)); \
        CHECK(!shmem_alltoalls(WORLD, to + 16, from, 3, 2, 1)); \
        FOR(pe, pes) CHECK(to[16 + 3 * pe] == (T)(pe + 2 * me + 1) && to[17 + 3 * pe] == 0); \
        from[0] = (T)(me - 1); \
        CHECK(!shmem_max_reduce(WORLD, to, from, 2) && to[0] == ((T)-1 > 0 ? (T)-1 : (T)(pes - 2)) && to[1] == (T)(pes + 1)); \
        shmem##N##_min_to_all(from, from, 2, 0, 0, pes, to, sync); \
        CHECK(from[1] == 2); \
    }
#define ARITHMETIC(N, T) \
    static void arithmetic##N(void) { \
        ARRAYS(T); \
        CHECK(!shmem_sum_reduce(WORLD, to, from, 2) && to[1] == (T)(pes * (pes + 3) / 2)); \
        CHECK(!shmem##N##_prod_reduce(WORLD, to, from, 1) && to[0] == (T)(pes < 3 ? pes : pes == 3 ? 6 : 24)); \
        CHECK(!shmem_sum_inscan(WORLD, to, from, 1) && to[0] == (T)((me + 1) * (me + 2) / 2)); \
        CHECK(!shmem##N##_sum_exscan(WORLD, to, from, 1) && to[0] == (T)(me * (me + 1) / 2)); \
    }
#define BITWISE(N, T) \
    static void bitwise##N(void) { \
        ARRAYS(T); \
        from[0] = (T)(1 << me | 64); \
        CHECK(!shmem_or_reduce(WORLD, to, from, 1) && !shmem##N##_xor_reduce(WORLD, to + 1, from, 1) && !shmem_and_reduce(WORLD, to + 2, from, 1)); \
        CHECK(to[0] == (T)(63 + (1 << pes)) && to[1] == (T)((1 << pes) - 1 + pes % 2 * 64) && to[2] == (T)(64 + (pes == 1))); \
    }
#define ALL(moves, arithmetic, bitwise) \
    REAL_TYPES(moves) NUMBER_TYPES(arithmetic) INTEGER_TYPES(bitwise)
ALL(MOVES, ARITHMETIC, BITWISE)

// The even and the odd PEs run theirs at the same time.
static void active_sets(void) {
    ARRAYS(int64_t);
    const int start = me % 2, size = (pes - start + 1) / 2, top = start + 2 * (size - 1);
    shmem_broadcast64(to, from, 1, size - 1, start, 1, size, sync);
    CHECK(to[0] == (me == top ? 0 : top + 1));
    shmem_fcollect64(to, from, 1, start, 1, size, sync), shmem_collect32(to + 4, from, 2, start, 1, size, sync);
    shmem_alltoall64(to + 8, from, 1, start, 1, size, sync), shmem_alltoalls64(to + 12, from, 2, 1, 1, start, 1, size, sync);
    CHECK(to[size - 1] == top + 1 && to[3 + size] == top + 1 && to[8] == me / 2 + start + 1 && to[12] == to[8]);
    shmem_int64_p(to + 20, 1, start), shmem_barrier(start, 1, size, sync), shmem_sync(start, 1, size, sync);
    CHECK(to[20] == (me == start) && sync[0] == SHMEM_SYNC_VALUE);
}

void collectives(void) {
#define RUN_MOVES(N, T) moves##N();
#define RUN_ARITHMETIC(N, T) arithmetic##N();
#define RUN_BITWISE(N, T) bitwise##N();
    ALL(RUN_MOVES, RUN_ARITHMETIC, RUN_BITWISE)
    active_sets();

    int *from = room, *to = from + 8192;
    clear_room();
    FOR(i, 1000 * pes) from[i] = 10000 * me + i;
    CHECK(!shmem_alltoall(WORLD, to, from, 1000) && !shmem_broadcast(WORLD, from, from, 1000, pes - 1));
    FOR(i, 1000 * pes) CHECK(to[i] == i / 1000 * 10000 + 1000 * me + i % 1000 && from[i] == 10000 * (i < 1000 ? pes - 1 : me) + i);

    long double *wide = room;
    double complex *z = room;
    clear_room();
    FOR(i, ROOM / sizeof *wide) wide[i] = 1 + 0x1p-60L * i;
    CHECK(!shmem_sum_reduce(WORLD, wide, wide, ROOM / sizeof *wide) && wide[9000] == pes * (1 + 0x1p-60L * 9000));
    *z = I;
    CHECK(!shmem_prod_reduce(WORLD, z, z, 1) && *z == (pes == 1 ? I : pes == 2 ? -1 : pes == 3 ? -I : 1));
    CHECK(!shmem_broadcastmem(WORLD, NULL, NULL, 0, 0) && !shmem_int_sum_reduce(WORLD, NULL, NULL, 0) && !shmem_sync(WORLD));
    CHECK(shmem_team_sync(SHMEM_TEAM_INVALID) && shmem_fcollectmem(SHMEM_TEAM_INVALID, z, z, 1));
}
