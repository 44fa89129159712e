#include <math.h>

#include "suite.h"

static void a_signal_follows_its_data(void) {
    sateen_type *two = row(2, SATEEN_I32);
    uint64_t wanted = 5, seen;
    fresh_window(24, 0);
    OK(sateen_put_signal(window, INTS(rank, 1), two, next, 8, two, 0, 2, SATEEN_SUM));
    OK(sateen_put_signal(window, INTS(2, 3), two, next, 16, two, 0, 3, SATEEN_SUM));
    OK(sateen_wait_until(window, 0, SATEEN_U64, SATEEN_AT_LEAST, &wanted, &seen));
    CHECK(seen == 5);
    HOLDS(w + 2, previous, 1, 2, 3);

    FAILS(sateen_put_signal(window, INTS(9, 9), two, next, 8, two, 4, 1, SATEEN_SUM), ARGUMENT,
          "aligned");
    FAILS(sateen_put_signal(window, INTS(9, 9), two, next, 8, two, 24, 1, SATEEN_SUM), BOUNDS,
          "outside");
    FAILS(sateen_put_signal(window, INTS(9, 9), two, next, 8, two, 0, 1, SATEEN_MAX), ARGUMENT,
          "not by max");
    settle();
    HOLDS(w + 2, previous, 1);
    FREE(two);
}

static void a_fence_orders_a_relaxed_window(void) {
    int32_t data = 77, flag = 1;
    fresh_window(8, SATEEN_WINDOW_RELAXED_ORDER);
    OK(sateen_iput(window, &data, 1, next, 4, 1, 1, SATEEN_I32));
    OK(sateen_fence(window));
    OK(sateen_iput(window, &flag, 1, next, 0, 1, 1, SATEEN_I32));
    OK(sateen_progress(world));
    OK(sateen_wait_until(window, 0, SATEEN_I32, SATEEN_EQUAL, &flag, NULL));
    HOLDS(w, 1, 77);
}

static void comparisons_mean_what_they_say(void) {
    const sateen_comparison all[] = {SATEEN_EQUAL,    SATEEN_NOT_EQUAL, SATEEN_GREATER,
                                     SATEEN_AT_LEAST, SATEEN_LESS,      SATEEN_AT_MOST};
    int holds;
    int32_t value, seen;
    fresh_window(16, 0);
    w[1] = -1;
    for (value = -2; value <= 0; value++) {
        int32_t word = w[1];
        const int truth[] = {word == value, word != value, word > value,
                             word >= value, word < value,  word <= value};
        for (size_t i = 0; i < COUNT(all); i++) {
            seen = 9;
            OK(sateen_test_until(window, 4, SATEEN_I32, all[i], &value, &seen, &holds));
            CHECK(holds == truth[i] && seen == (holds ? -1 : 9));
        }
    }
    FAILS(sateen_wait_until(window, 16, SATEEN_I32, SATEEN_LESS, &value, NULL), BOUNDS, "outside");
    FAILS(sateen_wait_until(window, 2, SATEEN_I32, SATEEN_LESS, &value, NULL), ARGUMENT, "aligned");
    FAILS(sateen_wait_until(window, 0, SATEEN_I32, 7, &value, NULL), ARGUMENT, "not a comparison");
    FAILS(sateen_wait_until(window, 0, SATEEN_C32, SATEEN_LESS, w, NULL), ARGUMENT, "no order");
    NULL_REFUSED(sateen_wait_until(window, 0, SATEEN_I32, SATEEN_LESS, NULL, NULL), "value");
    NULL_REFUSED(sateen_test_until(window, 0, SATEEN_I32, SATEEN_LESS, w, NULL, NULL), "holds");

    value = 5;
    OK(sateen_set_deadline(0.002));
    FAILS(sateen_wait_until(window, 0, SATEEN_I32, SATEEN_EQUAL, &value, NULL), TIMED_OUT, "deadline");
    OK(sateen_wait_until(window, 0, SATEEN_I32, SATEEN_LESS, &value, NULL));
    FAILS(sateen_set_deadline(-1), ARGUMENT, "INFINITY");
    FAILS(sateen_set_deadline(NAN), ARGUMENT, "INFINITY");
    OK(sateen_set_deadline(INFINITY));
}

static void locks_exclude_and_know_their_holder(void) {
    enum { ROUNDS = 10 };
    int32_t count;
    fresh_window(4, 0);
    for (int i = 0; i < ROUNDS; i++) {
        OK(sateen_lock(window, 0, SATEEN_LOCK_EXCLUSIVE));
        OK(sateen_iget(window, &count, 1, 0, 0, 1, 1, SATEEN_I32));
        count++;
        OK(sateen_iput(window, &count, 1, 0, 0, 1, 1, SATEEN_I32));
        OK(sateen_unlock(window, 0));
    }
    OK(sateen_barrier(world));
    HOLDS(w, rank ? 0 : size * ROUNDS);

    // All hold the shared lock at once, through a handle whose end releases it.
    sateen_context *context;
    sateen_window *handle;
    OK(sateen_context_default(world, &context));
    OK(sateen_window_on(window, context, &handle));
    OK(sateen_lock(handle, 0, SATEEN_LOCK_SHARED));
    OK(sateen_barrier(world));
    FAILS(sateen_lock(handle, 0, SATEEN_LOCK_SHARED), ARGUMENT, "locked rank 0 already");
    FAILS(sateen_unlock(window, 0), ARGUMENT, "holds no lock on rank 0");
    int locked = -1;
    OK(sateen_try_lock(window, 0, SATEEN_LOCK_EXCLUSIVE, &locked));
    CHECK(locked == 0);
    OK(sateen_barrier(world));
    OK(sateen_try_lock(window, 0, SATEEN_LOCK_SHARED, &locked));
    CHECK(locked == 1);
    OK(sateen_unlock(window, 0));
    OK(sateen_barrier(world));
    OK(sateen_window_free(handle));
    OK(sateen_context_free(context));
    OK(sateen_lock(window, 0, SATEEN_LOCK_EXCLUSIVE));
    OK(sateen_unlock(window, 0));

    FAILS(sateen_unlock(window, 0), ARGUMENT, "holds no lock");
    FAILS(sateen_lock(window, 0, 0), ARGUMENT, "0 is not a lock mode");
    for (int again = 0; again < 2; again++)
        FAILS(sateen_lock(window, size, SATEEN_LOCK_SHARED), RANK, "no rank");
    FAILS(sateen_unlock(window, size), RANK, "no rank");
}

void test_synchronisation(void) {
    a_signal_follows_its_data();
    a_fence_orders_a_relaxed_window();
    comparisons_mean_what_they_say();
    locks_exclude_and_know_their_holder();
}
