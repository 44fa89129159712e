#include "suite.h"

#define TYPED(N, T) \
    static void waits##N(void) { \
        T *a = room; \
        const T each[] = {0, 7, (T)-1, 5}; \
        const int skip[] = {1, 0, 0, 1}, none[] = {1, 1, 1, 1}; \
        size_t at[4], seen = 0; \
        clear_room(); \
        shmem_p(a + 1, 7, next), shmem_p(a + 2, (T)-1, next); \
        shmem##N##_wait(a + 1, 0), shmem_wait_until(a + 2, SHMEM_CMP_EQ, (T)-1); \
        CHECK(shmem_test(a + 2, SHMEM_CMP_LT, 1) == ((T)-1 < 1) && shmem##N##_test(a + 1, SHMEM_CMP_GE, 7)); \
        CHECK(shmem_test(a + 1, SHMEM_CMP_LE, 7) && !shmem_test(a + 1, SHMEM_CMP_GT, 7) && !shmem_test(a + 1, SHMEM_CMP_NE, 7)); \
        shmem_wait_until_all(a, 4, skip, SHMEM_CMP_NE, 0), shmem##N##_wait_until_all_vector(a, 3, NULL, SHMEM_CMP_EQ, each); \
        CHECK(!shmem_test_all(a, 4, NULL, SHMEM_CMP_NE, 0) && shmem_test_all_vector(a, 4, skip, SHMEM_CMP_EQ, each)); \
        FOR(i, 100) seen |= (size_t)1 << shmem_wait_until_any(a, 4, NULL, SHMEM_CMP_NE, 0); \
        CHECK(seen == 6 && shmem_wait_until_any_vector(a, 4, NULL, SHMEM_CMP_NE, each) == 3); \
        CHECK(shmem_test_any(a, 4, skip, SHMEM_CMP_EQ, 0) == SIZE_MAX && shmem_test_any_vector(a, 4, NULL, SHMEM_CMP_NE, each) == 3); \
        CHECK(shmem_wait_until_some(a, 4, at, NULL, SHMEM_CMP_EQ, 0) == 2 && at[0] == 0 && at[1] == 3); \
        CHECK(shmem_wait_until_some_vector(a, 4, at, skip, SHMEM_CMP_EQ, each) == 2 && at[0] == 1 && at[1] == 2); \
        CHECK(!shmem_test_some(a, 4, at, NULL, SHMEM_CMP_EQ, 9) && shmem_test_some_vector(a, 4, at, NULL, SHMEM_CMP_EQ, each) == 3); \
        CHECK(shmem_test_all(a, 4, none, SHMEM_CMP_EQ, 9) && shmem_wait_until_any(a, 0, NULL, SHMEM_CMP_EQ, 9) == SIZE_MAX); \
        CHECK(!shmem_wait_until_some(a, 4, at, none, SHMEM_CMP_EQ, 9)); \
    }
WAIT_TYPES(TYPED)

void waits(void) {
#define RUN(N, T) waits##N();
    WAIT_TYPES(RUN)

    // A token goes round with no quiet, while the PEs spin on a test.
    int *token = room;
    clear_room();
    for (int round = 1; round <= 5; round++) {
        if (me == 0) shmem_int_p(token, round, next);
        while (!shmem_int_test(token, SHMEM_CMP_EQ, round)) {}
        if (me != 0) shmem_int_p(token, round, next);
    }
}
