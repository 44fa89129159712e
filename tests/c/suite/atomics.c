#include "suite.h"

static void scalars_give_the_previous_value(void) {
    int64_t a = 5, b = 9, old = -1;
    OK(sateen_swap(window, &a, &old, SATEEN_I64, next, 8));
    CHECK(old == 0);
    OK(sateen_compare_swap(window, &b, &b, &old, SATEEN_I64, next, 8));
    CHECK(old == 5);
    OK(sateen_compare_swap(window, &old, &b, &old, SATEEN_I64, next, 8));
    CHECK(old == 5);
    OK(sateen_fetch_op(window, &a, &a, SATEEN_I64, next, 8, SATEEN_SUM));
    CHECK(a == 9);
    a = 3;
    OK(sateen_swap(window, &a, &a, SATEEN_I64, next, 8));
    OK(sateen_fetch(window, &old, SATEEN_I64, next, 8));
    CHECK(a == 14 && old == 3);

    sateen_request *request;
    int64_t first = -1, second = -1;
    OK(sateen_start_compare_swap(window, &old, &b, &first, SATEEN_I64, next, 8, NULL));
    b = 10;
    OK(sateen_start_compare_swap(window, &old, &b, &second, SATEEN_I64, next, 8, &request));
    OK(sateen_request_wait(&request));
    OK(sateen_flush(window, next));
    CHECK(first == 3 && second == 9);
    NULL_REFUSED(sateen_start_compare_swap(window, &a, &b, NULL, SATEEN_I64, next, 8, NULL), "previous");
}

static void tickets_are_unique(void) {
    enum { EACH = 20 };
    int32_t one = 1, taken[4 * EACH] = {0}, ticket;
    for (int i = 0; i < EACH; i++) {
        OK(sateen_fetch_op(window, &one, &ticket, SATEEN_I32, 0, 0, SATEEN_SUM));
        CHECK(ticket >= 0 && ticket < size * EACH);
        taken[ticket]++;
    }
    OK(sateen_all_reduce(world, taken, COUNT(taken), SATEEN_I32, SATEEN_SUM));
    for (int i = 0; i < size * EACH; i++) CHECK(taken[i] == 1);
}

void test_atomics(void) {
    double operand[2] = {1, 2}, old[2] = {-1, -1};
    fresh_window(32, SATEEN_WINDOW_ATOMICITY_LOCKS);
    scalars_give_the_previous_value();
    tickets_are_unique();
    OK(sateen_swap(window, operand, old, SATEEN_C64, next, 16));
    OK(sateen_fetch_op(window, operand, old, SATEEN_C64, next, 16, SATEEN_PROD));
    OK(sateen_fetch(window, old, SATEEN_C64, next, 16));
    CHECK(old[0] == -3 && old[1] == 4);

    fresh_window(32, SATEEN_WINDOW_ATOMICITY_WORDS);
    scalars_give_the_previous_value();
    tickets_are_unique();
    FAILS(sateen_swap(window, operand, old, SATEEN_C64, next, 16), UNSUPPORTED, "lock-free");
    CHECK(old[0] == -3);

    // Only where libfabric is loaded anyway. Its tcp provider has no atomics, and its shm one has.
    if (!fabric) return;
    const uint64_t flag = SATEEN_WINDOW_ATOMICITY_PROVIDER;
    if (!strcmp(getenv("SATEEN_PROVIDER"), "tcp")) {
        void *base;
        FAILS(sateen_window_allocate(world, 32, flag, &base, &window), UNSUPPORTED, "atomics");
        return;
    }
    fresh_window(32, flag);
    scalars_give_the_previous_value();
    tickets_are_unique();
    CHECK(counted(SATEEN_COUNTER_PROVIDER_ATOMIC_OPERATIONS) > 0);
}
