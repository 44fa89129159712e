#include "suite.h"

static void typed_calls_follow_both_types(void) {
    sateen_type *three = row(3, SATEEN_I32), *spaced = vector(3, 1, 2);
    sateen_type *shuffled = scattered(3, 1, STEPS(3, 0, 1));
    int32_t got[5] = {-1, -1, -1, -1, -1}, hundred = 100;
    fresh_window(24, 0);
    OK(sateen_put(window, INTS(rank, 0, 2, 0, 3), spaced, next, 4, shuffled));
    OK(sateen_accumulate(window, INTS(10, 20, 30), three, next, 0, spaced, SATEEN_SUM));
    OK(sateen_accumulate_scaled(window, INTS(1, 2, 3), three, next, 12, three, &hundred));
    OK(sateen_flush(window, next));
    OK(sateen_barrier(world));
    HOLDS(w, 10, 2, 23, 100, 230 + previous, 300);
    OK(sateen_barrier(world));

    OK(sateen_get(window, got, spaced, next, 0, three));
    HOLDS(got, 10, -1, 2, -1, 23);
    OK(sateen_fetch_accumulate(window, INTS(1, 2, 3), three, got, spaced, next, 0, shuffled,
                               SATEEN_SUM, &hundred));
    HOLDS(got, 100, -1, 10, -1, 2);
    OK(sateen_fetch_accumulate(window, INTS(0, 500, 0), three, got, three, next, 0, three,
                               SATEEN_MAX, NULL));
    HOLDS(got, 210, 302, 23);
    OK(sateen_atomic_get(window, got, three, next, 0, shuffled));
    HOLDS(got, 200, 210, 500);
    FREE(three, spaced, shuffled);
}

static void predefined_types_need_no_making(void) {
    sateen_type *three = sateen_type_of(3, SATEEN_I32), *spaced = vector(3, 1, 2);
    int32_t got[3], before[3];
    fresh_window(32, 0);
    OK(sateen_put(window, INTS(1, 2, 3), three, next, 0, three));
    OK(sateen_start_accumulate(window, INTS(10, 20, 30), three, next, 0, spaced, SATEEN_SUM, NULL));
    OK(sateen_fetch_accumulate(window, INTS(5, 5, 5), three, before, three, next, 0, three, SATEEN_MAX, NULL));
    OK(sateen_put_signal(window, INTS(7), sateen_type_of(1, SATEEN_I32), next, 12, sateen_type_of(1, SATEEN_I32),
                         24, 1, SATEEN_REPLACE));
    OK(sateen_start_get(window, got, three, next, 4, three, NULL));
    FAILS(sateen_put(window, got, three, next, 0, sateen_type_of(2, SATEEN_I32)), MISMATCH, "3 elements");
    settle();
    HOLDS(before, 11, 2, 23);
    HOLDS(got, 5, 23, 7);
    HOLDS(w, 11, 5, 23, 7, 30);
    FREE(spaced);
}

static void strided_calls_take_arrays(void) {
    // A dense 2 x 2 x 2 cube, in rows of 3 and planes of 8.
    const size_t counts[] = {2, 2};
    const int64_t dense[] = {8, 16}, sparse[] = {12, 32};
    const int32_t cube[] = {1, 2, 3, 4, 5, 6, 7, 8}, ten = 10;
    int32_t got[8] = {0};
    fresh_window(64, 0);
    OK(sateen_put_strided(window, cube, dense, next, 4, sparse, 2, 2, counts, SATEEN_I32));
    OK(sateen_accumulate_strided(window, cube, dense, next, 4, sparse, 2, 2, counts, SATEEN_I32,
                                 SATEEN_SUM, &ten));
    OK(sateen_get_strided(window, got, dense, next, 4, sparse, 2, 2, counts, SATEEN_I32));
    HOLDS(got, 11, 22, 33, 44, 55, 66, 77, 88);
    OK(sateen_put_strided(window, &ten, NULL, next, 0, NULL, 0, 1, NULL, SATEEN_I32));
    settle();
    HOLDS(w, 10, 11, 22, 0, 33, 44, 0, 0, 0, 55, 66, 0, 77, 88, 0, 0);
}

static void iovec_calls_take_arrays(void) {
    const int32_t data[] = {1, 2, 3, 4};
    int32_t got[4] = {-1, -1, -1, -1};
    fresh_window(24, 0);
    OK(sateen_put_iovec(window, data, STEPS(4, 0), next, 4, STEPS(8, -4), 2, 2, SIZES(3, 1),
                        SATEEN_I32));
    OK(sateen_accumulate_iovec(window, data, STEPS(0, 4, 12), next, 0, STEPS(4, 20, 4), 3, 1,
                               SIZES(1), SATEEN_I32, SATEEN_SUM, NULL));
    OK(sateen_get_iovec(window, got, STEPS(12, 0), next, 0, STEPS(4, 16), 2, 2, SIZES(1, 2),
                        SATEEN_I32));
    HOLDS(got, 3, 6, -1, 5);
    OK(sateen_put_iovec(window, NULL, NULL, next, 0, NULL, 0, 0, NULL, SATEEN_I32));
    settle();
    HOLDS(w, 1, 5, 0, 2, 3, 6);
}

static void iput_and_iget_interleave(void) {
    int32_t got[3] = {-1, -1, -1};
    fresh_window(32, 0);
    OK(sateen_iput(window, INTS(1, 0, 2, 0, 3), 2, next, 4, 3, 3, SATEEN_I32));
    OK(sateen_iget(window, got, 2, next, 4, 6, 2, SATEEN_I32));
    HOLDS(got, 1, -1, 3);
    settle();
    HOLDS(w, 0, 1, 0, 0, 2, 0, 0, 3);
}

static void counters_show_the_path(void) {
    const sateen_counter counters[][2] = {
        {SATEEN_COUNTER_DIRECT_OPERATIONS, SATEEN_COUNTER_DIRECT_BYTES},
        {SATEEN_COUNTER_PACKED_OPERATIONS, SATEEN_COUNTER_PACKED_BYTES},
        {SATEEN_COUNTER_NATIVE_OPERATIONS, SATEEN_COUNTER_NATIVE_BYTES},
        {SATEEN_COUNTER_PROVIDER_ATOMIC_OPERATIONS, SATEEN_COUNTER_PROVIDER_ATOMIC_BYTES}};
    if (size == 1 && (packed || fabric)) return;
    sateen_type *three = row(3, SATEEN_I32);
    uint64_t before[4][2], messages = counted(SATEEN_COUNTER_MESSAGES);
    for (int i = 0; i < 8; i++) before[i / 2][i % 2] = counted(counters[i / 2][i % 2]);
    OK(sateen_accumulate(window, INTS(0, 0, 0), three, next, 0, three, SATEEN_SUM));
    OK(sateen_flush(window, next));
    for (int path = 0; path < 4; path++) {
        uint64_t taken = path == (packed || fabric);
        CHECK(counted(counters[path][0]) == before[path][0] + taken);
        CHECK(counted(counters[path][1]) == before[path][1] + 12 * taken);
    }
    if (packed || fabric) CHECK(counted(SATEEN_COUNTER_MESSAGES) > messages);
    if (!fabric) CHECK(counted(SATEEN_COUNTER_PROVIDER_OPERATIONS) == 0);
    FAILS(sateen_read_counter(world, 0, &messages), ARGUMENT, "0 is not a counter");
    FREE(three);
}

static void long_blocks_go_native_on_a_fabric(void) {
    enum { LENGTH = 1 << 19 };
    static int32_t data[LENGTH];
    for (int i = 0; i < LENGTH; i++) data[i] = i ^ rank;
    sateen_type *all = row(LENGTH, SATEEN_I32);
    fresh_window(sizeof data, 0);
    uint64_t bytes = counted(SATEEN_COUNTER_NATIVE_BYTES);
    OK(sateen_put(window, data, all, next, 0, all));
    settle();
    for (int i = 0; i < LENGTH; i++) CHECK(w[i] == (i ^ previous));
    if (fabric && size > 1) {
        CHECK(counted(SATEEN_COUNTER_NATIVE_BYTES) == bytes + sizeof data);
        CHECK(counted(SATEEN_COUNTER_PROVIDER_OPERATIONS) > 0);
    }
    FREE(all);
}

void test_transfers(void) {
    typed_calls_follow_both_types();
    predefined_types_need_no_making();
    strided_calls_take_arrays();
    iovec_calls_take_arrays();
    iput_and_iget_interleave();
    counters_show_the_path();
    long_blocks_go_native_on_a_fabric();
}
