#include <pthread.h>

#include "suite.h"

#define STANDARD(N, T) \
    static void standard##N(void) { \
        T *a = room, got[4]; \
        clear_room(); \
        FOR(i, 20) shmem##N##_atomic_inc(a, 0), shmem_atomic_add(SHMEM_CTX_DEFAULT, a, 2, 0); \
        CHECK(shmem_atomic_fetch_inc(a + 1, next) == 0 && shmem##N##_atomic_fetch_add(a + 1, (T)-3, next) == 1); \
        CHECK(shmem_atomic_compare_swap(a + 1, 0, 5, next) == (T)-2 && shmem_atomic_compare_swap(a + 1, (T)-2, 7, next) == (T)-2); \
        shmem##N##_atomic_fetch_inc_nbi(got, a + 2, next), shmem_atomic_fetch_add_nbi(got + 1, a + 1, 1, next), shmem_quiet(); \
        shmem##N##_atomic_compare_swap_nbi(got + 2, a + 1, 8, 9, next), shmem_barrier_all(); \
        CHECK(got[0] == 0 && got[1] == 7 && got[2] == 8 && a[0] == (T)(me ? 0 : 60 * pes) && a[1] == 9 && a[2] == 1); \
    }
#define EXTENDED(N, T) \
    static void extended##N(void) { \
        T *a = room, got[2]; \
        clear_room(); \
        shmem##N##_atomic_set(a, (T)2.5, next), shmem_fence(); \
        CHECK(shmem_atomic_swap(a, 4, next) == (T)2.5 && shmem##N##_atomic_fetch(a, next) == 4); \
        shmem_atomic_swap_nbi(got, a, 6, next), shmem_quiet(), shmem##N##_atomic_fetch_nbi(got + 1, a, next), shmem_quiet(); \
        CHECK(got[0] == 4 && got[1] == 6); \
    }
#define BITWISE(N, T) \
    static void bitwise##N(void) { \
        T *a = room, got[3]; \
        clear_room(); \
        shmem##N##_atomic_or(a, 12, next), shmem_fence(), shmem_atomic_xor(a, 5, next), shmem_fence(), shmem_atomic_and(a, 3, next), shmem_fence(); \
        CHECK(shmem_atomic_fetch_or(a, 6, next) == 1 && shmem_atomic_fetch_and(a, 5, next) == 7 && shmem##N##_atomic_fetch_xor(a, 6, next) == 5); \
        shmem_atomic_fetch_or_nbi(got, a, 8, next), shmem_quiet(), shmem_atomic_fetch_xor_nbi(got + 1, a, 1, next), shmem_quiet(); \
        shmem##N##_atomic_fetch_and_nbi(got + 2, a, 8, next), shmem_barrier_all(); \
        CHECK(got[0] == 3 && got[1] == 11 && got[2] == 10 && *a == 8); \
    }
#define ALL(standard, extended, bitwise) \
    ATOMIC_TYPES(standard) EXTENDED_TYPES(extended) BITWISE_TYPES(bitwise)
ALL(STANDARD, EXTENDED, BITWISE)

// Half of the threads have a context of their own.
static void *count(void *has_context) {
    long *words = room;
    shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
    CHECK(!has_context || shmem_ctx_create(0, &ctx) == 0);
    FOR(i, 20) {
        shmem_ctx_long_atomic_inc(ctx, words, 0);
        if (i % 2) shmem_set_lock(words + 1);
        else while (shmem_test_lock(words + 1)) {}
        shmem_long_p(words + 2, shmem_long_g(words + 2, 0) + 1, 0);
        shmem_clear_lock(words + 1);
    }
    if (has_context) shmem_ctx_destroy(ctx);
    return NULL;
}

void atomics(void) {
#define RUN_STANDARD(N, T) standard##N();
#define RUN_EXTENDED(N, T) extended##N();
#define RUN_BITWISE(N, T) bitwise##N();
    ALL(RUN_STANDARD, RUN_EXTENDED, RUN_BITWISE)

    long *words = room;
    clear_room();
    shmem_long_set(words, 1, next), shmem_fence(), shmem_long_inc(words, next), shmem_add(words, 2, next), shmem_fence();
    CHECK(shmem_long_fadd(words, 1, next) == 4 && shmem_finc(words, next) == 5 && shmem_long_cswap(words, 6, 0, next) == 6);
    CHECK((shmem_swap)(words, 3, next) == 0 && shmem_long_fetch(words, next) == 3);
    shmem_signal_set((uint64_t *)words + 1, 4, next), shmem_fence(), shmem_signal_add((uint64_t *)words + 1, 1, next), shmem_barrier_all();
    CHECK(words[1] == 5);

    pthread_t threads[2];
    clear_room();
    FOR(i, 2) pthread_create(&threads[i], NULL, count, i ? room : NULL);
    FOR(i, 2) pthread_join(threads[i], NULL);
    shmem_barrier_all();
    CHECK(me || (words[0] == 40 * pes && words[2] == 40 * pes));
}
