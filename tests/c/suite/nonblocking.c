#include "suite.h"

// Starts one of each operation. They depend on each other, and keep their order.
static void start_everything(int32_t got[5][2], sateen_request **r) {
    static const int32_t data[] = {1, 2};
    int32_t ten = 10;
    sateen_type *two = row(2, SATEEN_I32), *ends = vector(2, 1, 2);
    const sateen_primitive p = SATEEN_I32;
    const int64_t near[] = {4}, far[] = {8}, here[] = {0, 4}, there[] = {12, 4};
#define REQUEST (r ? r++ : NULL)
    OK(sateen_start_put(window, data, two, next, 0, ends, REQUEST));
    OK(sateen_start_accumulate(window, data, two, next, 0, ends, SATEEN_SUM, REQUEST));
    OK(sateen_start_get(window, got[0], two, next, 0, ends, REQUEST));
    OK(sateen_start_accumulate_scaled(window, data, two, next, 0, ends, &ten, REQUEST));
    OK(sateen_start_fetch_accumulate(window, data, two, got[1], two, next, 0, ends, SATEEN_PROD,
                                     NULL, REQUEST));
    OK(sateen_start_atomic_get(window, got[2], two, next, 0, ends, REQUEST));
    OK(sateen_start_put_strided(window, data, near, next, 4, far, 1, 1, SIZES(2), p, REQUEST));
    OK(sateen_start_accumulate_strided(window, data, near, next, 4, far, 1, 1, SIZES(2), p,
                                       SATEEN_SUM, &ten, REQUEST));
    OK(sateen_start_get_strided(window, got[3], near, next, 4, far, 1, 1, SIZES(2), p, REQUEST));
    OK(sateen_start_put_iovec(window, data, here, next, 0, there, 2, 1, SIZES(1), p, REQUEST));
    OK(sateen_start_accumulate_iovec(window, data, here, next, 0, there, 2, 1, SIZES(1), p,
                                     SATEEN_SUM, NULL, REQUEST));
    OK(sateen_start_get_iovec(window, got[4], here, next, 0, there, 2, 1, SIZES(1), p, REQUEST));
    OK(sateen_start_put_signal(window, data, two, next, 16, two, 24, 7, SATEEN_REPLACE, REQUEST));
    ten = -1;
    FREE(two, ends);
}

enum { STARTED = 13 };
enum { WAIT, TEST, WAIT_ANY, WAIT_ALL, FLUSH_LOCAL, FLUSH_LOCAL_ALL, FLUSH, WAYS };

static void finish(int way, sateen_request **requests) {
    int finished, reported[STARTED] = {0};
    size_t index;
    for (int i = 0; i < STARTED; i++) {
        if (way == WAIT) OK(sateen_request_wait(&requests[i]));
        if (way == TEST) {
            do {
                OK(sateen_request_test(&requests[i], &finished));
                CHECK(finished == !requests[i]);
            } while (!finished);
        }
        if (way == WAIT_ANY) {
            OK(sateen_request_wait_any(STARTED, requests, &index));
            CHECK(index < STARTED && !requests[index] && !reported[index]++);
        }
    }
    if (way == WAIT_ALL) OK(sateen_request_wait_all(STARTED, requests));
    if (way == FLUSH_LOCAL) OK(sateen_flush_local(window, next));
    if (way == FLUSH_LOCAL_ALL) OK(sateen_flush_local_all(window));
    if (way == FLUSH) OK(sateen_flush(window, next));
    OK(sateen_request_wait_any(STARTED, requests, &index));
    CHECK(index == STARTED);
}

static void null_requests_are_finished(void) {
    sateen_request *none = NULL;
    int finished = 0;
    size_t index = 9;
    OK(sateen_request_test(&none, &finished));
    OK(sateen_request_wait(&none));
    OK(sateen_request_wait_all(0, NULL));
    OK(sateen_request_wait_any(0, NULL, &index));
    CHECK(finished && index == 0);
    NULL_REFUSED(sateen_request_wait(NULL), "request");
    NULL_REFUSED(sateen_request_test(&none, NULL), "finished");
    NULL_REFUSED(sateen_request_wait_all(2, NULL), "requests");
    NULL_REFUSED(sateen_request_wait_any(1, &none, NULL), "index");
    FAILS(sateen_request_wait_all(SIZE_MAX, &none), ARGUMENT, "more than any memory");
}

void test_nonblocking(void) {
    for (int way = 0; way < WAYS; way++) {
        int32_t got[5][2] = {{0}};
        sateen_request *requests[STARTED] = {NULL};
        fresh_window(32, 0);
        start_everything(got, way < FLUSH_LOCAL ? requests : NULL);
        finish(way, requests);
        HOLDS(got, 2, 4, 12, 24, 12, 48, 11, 22, 2, 4);
        settle();
        HOLDS(w, 12, 4, 48, 2, 1, 2);
        CHECK(((uint64_t *)w)[3] == 7);
    }
    null_requests_are_finished();
}
