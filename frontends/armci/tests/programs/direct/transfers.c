/* What each form of put, get and accumulate moves, blocking and not. */
#include <complex.h>

#include "suite.h"

/* Runs ARMCI_<name>, or its nonblocking form and a wait. */
#define EITHER(blocking, name, ...)                        \
    do {                                                   \
        armci_hdl_t handle;                                \
        ARMCI_INIT_HANDLE(&handle);                        \
        if (blocking) CHECK(!ARMCI_##name(__VA_ARGS__));   \
        else CHECK(!ARMCI_Nb##name(__VA_ARGS__, &handle)); \
        CHECK(!ARMCI_Wait(&handle));                       \
    } while (0)

/* 7 + scale * operand, then + operand, with the source unchanged. */
#define ADDS(T, kind, scale, operand, sum)                                 \
    do {                                                                   \
        T from[3] = {operand, 0, operand}, back[3] = {7, 7, 7};            \
        EITHER(blocking, Put, back, to, sizeof back, rank);                \
        EITHER(blocking, Acc, kind, &(T){scale}, from, to, sizeof from, rank); \
        EITHER(blocking, Acc, kind, &(T){1}, from, to, sizeof(T), rank);   \
        EITHER(blocking, Get, to, back, sizeof back, rank);                \
        CHECK(back[0] == (sum) + (operand) && back[1] == 7 && back[2] == (sum) && from[2] == (operand)); \
    } while (0)

static void scaled_sums(int blocking, int rank) {
    shared memory = allocate(64);
    char *to = (char *)memory.at[rank] + 16;
    ADDS(int, ARMCI_ACC_INT, -2, 5, -3);
    ADDS(long, ARMCI_ACC_LNG, 1L << 33, 3, 7 + (3L << 33));
    ADDS(float, ARMCI_ACC_FLT, 0.25f, 10, 9.5f);
    ADDS(double, ARMCI_ACC_DBL, -1.5, 4, 1);
    ADDS(float complex, ARMCI_ACC_CPL, 1 + I, 2 + 3 * I, 6 + 5 * I);
    ADDS(double complex, ARMCI_ACC_DCP, 2 * I, 1 - 4 * I, 15 + 2 * I);
    release(memory);
}

/* The index of element `element` of a patch whose blocks have two. */
static int place_in_patch(int element, const int *counts, const int *strides, int levels) {
    int bytes = element % 2 * sizeof(int), rest = element / 2;
    for (int level = 0; level < levels; rest /= counts[++level]) bytes += rest % counts[level + 1] * strides[level];
    return bytes / (int)sizeof(int);
}

/* From no level to more than a layout holds in itself. The first remote stride is negative. */
static void patches(int blocking, int rank) {
    enum { DEEPEST = 10, ROOM = 1 << 15, BASE = 3 };
    static int local[ROOM], back[ROOM], model[ROOM], packed[ROOM];
    for (int levels = 0; levels <= DEEPEST; levels += levels < 3 ? 1 : 7) {
        shared memory = allocate(sizeof model);
        int counts[DEEPEST + 1] = {2 * sizeof(int)}, here[DEEPEST], there[DEEPEST], elements = 2;
        for (int level = 0; level < levels; level++) {
            counts[level + 1] = level == 1 ? 3 : 2;
            here[level] = level ? here[level - 1] * counts[level] + 4 : 16;
            there[level] = level ? abs(there[level - 1]) * counts[level] + 8 : -12;
            elements *= counts[level + 1];
        }
        memset(model, 0, sizeof model), memset(back, 0, sizeof back), memset(local, 0, sizeof local);
        for (int i = 0; i < elements; i++) {
            local[place_in_patch(i, counts, here, levels)] = i + 1;
            model[BASE + place_in_patch(i, counts, there, levels)] = 4 * (i + 1);
        }
        int *to = (int *)memory.at[rank] + BASE, *steps = levels ? here : NULL;
        EITHER(blocking, PutS, local, steps, to, there, counts, levels, rank);
        EITHER(blocking, AccS, ARMCI_ACC_INT, INTS(3), local, steps, to, there, counts, levels, rank);
        EITHER(blocking, GetS, to, there, back, steps, counts, levels, rank);
        for (int i = 0; i < ROOM; i++) CHECK(back[i] == 4 * local[i]);
        ARMCI_Barrier();
        CHECK(!memcmp(memory.at[me], model, sizeof model));

        armci_write_strided(model + BASE, levels, there, counts, (char *)packed);
        for (int i = 0; i < elements; i++) CHECK(packed[i] == 4 * (i + 1));
        memset(back, 0, sizeof back);
        armci_read_strided(back + BASE, levels, there, counts, (char *)packed);
        CHECK(!memcmp(back, model, sizeof model));
        release(memory);
    }
}

/* More shapes than a thread keeps, twice over. Many differ from another in just one number. */
static void similar_patches_stay_apart(void) {
    shared memory = allocate(32 * sizeof(int));
    int *mine = memory.at[me];
    for (int i = 0; i < 32; i++) mine[i] = i + 1;
    for (int shape = 0; shape < 2 * 81; shape++) {
        int block = 1 + shape % 3, count = 2 + shape / 3 % 3, here = 3 + shape / 9 % 3, there = 3 + shape / 27 % 3;
        int back[32] = {0}, model[32] = {0};
        for (int i = 0; i < count * block; i++) model[i / block * here + i % block] = 1 + i / block * there + i % block;
        ARMCI_GetS(mine, INTS(4 * there), back, INTS(4 * here), INTS(4 * block, count), 1, me);
        CHECK(!memcmp(back, model, sizeof back));
    }
    release(memory);
}

/* The segments repeat, differ in length, and lie in two allocations and in stack and static memory. */
static void vectors(int blocking, int rank) {
    shared first = allocate(8 * sizeof(int)), second = allocate(8 * sizeof(int));
    static int far[2] = {50, 60};
    int near[4] = {1, 2, 3, 4}, *a = first.at[rank], *b = second.at[rank], back[9] = {0};
    armci_giov_t writes[] = {
        {(void *[]){near, near + 1, near + 2, near + 3}, (void *[]){a + 5, b, a + 5, a + 1}, sizeof(int), 4},
        {NULL, NULL, sizeof(int), 0},
        {(void *[]){far, near}, (void *[]){a + 2, b + 6}, 2 * sizeof(int), 2},
        {(void *[]){NULL}, (void *[]){NULL}, 0, 1},
    };
    EITHER(blocking, PutV, writes, COUNT(writes), rank);
    EITHER(blocking, AccV, ARMCI_ACC_INT, INTS(10), writes, COUNT(writes), rank);
    armci_giov_t reads[] = {
        {(void *[]){a + 5, a + 5, b}, (void *[]){back + 1, back, back + 2}, sizeof(int), 3},
        {(void *[]){b + 5, a + 1}, (void *[]){back + 3, back + 6}, 3 * sizeof(int), 2},
    };
    EITHER(blocking, GetV, reads, COUNT(reads), rank);
    CHECK(!memcmp(back, INTS(43, 43, 22, 0, 11, 22, 44, 550, 660), sizeof back));
    release(first), release(second);
}

#define KEEPS_VALUE(Name, value)                                        \
    CHECK(!ARMCI_PutValue##Name(value, to, rank));                      \
    CHECK(ARMCI_GetValue##Name(to, rank) == (value));                   \
    CHECK(!ARMCI_NbPutValue##Name(-(value), to, rank, NULL) && !ARMCI_WaitAll()); \
    CHECK(ARMCI_GetValue##Name(to, rank) == -(value))

static void values(int rank) {
    shared memory = allocate(8);
    void *to = memory.at[rank];
    KEEPS_VALUE(Int, 17);
    KEEPS_VALUE(Long, 5L << 40);
    KEEPS_VALUE(Float, 0.1f);
    KEEPS_VALUE(Double, 1e300);
    release(memory);
}

static void nothing_needs_no_address(void) {
    CHECK(!ARMCI_Put(NULL, NULL, 0, next) && !ARMCI_GetV(NULL, 0, next));
    CHECK(!ARMCI_GetS(NULL, INTS(8, 8), NULL, INTS(8, 8), INTS(8, 2, 0), 2, next));
    ARMCI_Copy(NULL, NULL, 0);
}

static void buffers_lie_in_the_allocation(void) {
    shared memory = allocate(4 * sizeof(int));
    int *mine = memory.at[me], *theirs = memory.at[next];
    ARMCI_Access_begin(mine);
    ARMCI_Copy(INTS(me + 1), mine, sizeof(int));
    ARMCI_Access_end(mine);
    ARMCI_Barrier();
    ARMCI_Put(mine, theirs + 1, sizeof(int), next);
    ARMCI_Get(theirs, mine + 2, sizeof(int), next);
    ARMCI_Acc(ARMCI_ACC_INT, INTS(2), mine, mine + 3, sizeof(int), me);
    ARMCI_Barrier();
    CHECK(!memcmp(mine, INTS(me + 1, previous + 1, next + 1, 2 * me + 2), 4 * sizeof(int)));
    release(memory);
}

static __thread long allocations;
#ifdef __SANITIZE_ADDRESS__
// The sanitizer has replaced the allocator already, and reports each allocation here.
void __sanitizer_malloc_hook(const volatile void *start, size_t bytes) {
    (void)start, (void)bytes, allocations++;
}
#else
void *__libc_malloc(size_t bytes);
void *malloc(size_t bytes) { return allocations++, __libc_malloc(bytes); }
#endif

static void direct_calls_allocate_nothing(void) {
    shared memory = allocate(1024);
    int data[16] = {0}, *to = memory.at[me];
    armci_giov_t vector = {(void *[]){data, data + 5, data + 2}, (void *[]){to + 9, to, to + 3}, sizeof(int), 3};
    long before = 0;
    for (int round = 0; round < 4; round++) {
        if (round == 2) before = allocations;
        EITHER(round % 2, AccS, ARMCI_ACC_INT, INTS(2), data, INTS(8, 16), to, INTS(32, 256), INTS(8, 2, 3), 2, me);
        EITHER(round % 2, GetS, to, INTS(32), data, INTS(8), INTS(8, 4), 1, me);
        EITHER(round % 2, PutV, &vector, 1, me);
        ARMCI_Rmw(ARMCI_FETCH_AND_ADD, data, to, 1, me);
    }
    CHECK(allocations == before || getenv("SATEEN_CHECK"));
    release(memory);
}

void transfers(void) {
    for (int form = 0; form < 4; form++) {
        int blocking = form % 2, rank = form < 2 ? next : me;
        scaled_sums(blocking, rank);
        patches(blocking, rank);
        vectors(blocking, rank);
        values(rank);
    }
    similar_patches_stay_apart();
    nothing_needs_no_address();
    buffers_lie_in_the_allocation();
    direct_calls_allocate_nothing();
}
