// A refused operation names its cause, writes nothing, and leaves the window usable.
#include <limits.h>

#include "suite.h"

static int32_t data[3] = {1, 2, 3};
static sateen_request *request;

enum { CALLS = 8 };

// Each of the calls that take two types.
static int call(int which, sateen_window *on, void *origin, const sateen_type *from, int target,
                size_t offset, const sateen_type *to) {
    switch (which) {
    case 0: return sateen_put(on, origin, from, target, offset, to);
    case 1: return sateen_get(on, origin, from, target, offset, to);
    case 2: return sateen_accumulate(on, origin, from, target, offset, to, SATEEN_SUM);
    case 3: return sateen_atomic_get(on, origin, from, target, offset, to);
    case 4: return sateen_put_signal(on, origin, from, target, offset, to, 8, 1, SATEEN_SUM);
    case 5: return sateen_start_put(on, origin, from, target, offset, to, &request);
    case 6: return sateen_start_get(on, origin, from, target, offset, to, NULL);
    default: return sateen_start_accumulate_scaled(on, origin, from, target, offset, to, data, &request);
    }
}

static void typed_calls(void) {
    sateen_type *two = row(2, SATEEN_I32), *three = row(3, SATEEN_I32), *reals = row(2, SATEEN_F32);
    sateen_type *wide = vector(2, 1, 10), *backwards = vector(2, 1, -1);
    for (int c = 0; c < CALLS; c++) {
        FAILS(call(c, window, data, two, size, 0, two), RANK, "there is no rank");
        FAILS(call(c, window, data, two, -1, 0, two), RANK, "no rank -1");
        FAILS(call(c, window, data, two, INT_MAX, 0, two), RANK, "no rank 2147483647");
        FAILS(call(c, window, data, two, next, 0, wide), BOUNDS, "bytes 0..44 lie outside");
        FAILS(call(c, window, data, two, next, 0, backwards), BOUNDS, "bytes -4..4");
        FAILS(call(c, window, data, two, next, 33, two), BOUNDS, "window of 40 bytes");
        FAILS(call(c, window, data, two, next, SIZE_MAX - 3, two), BOUNDS, "outside");
        FAILS(call(c, window, data, two, next, 0, three), MISMATCH, "has 2 elements");
        FAILS(call(c, window, data, two, next, 0, reals), MISMATCH, "f32");
        FAILS(call(c, window, NULL, two, next, 0, two), ARGUMENT, "origin is a null pointer");
        NULL_REFUSED(call(c, NULL, data, two, next, 0, two), "window");
        NULL_REFUSED(call(c, window, data, NULL, next, 0, two), "origin_type");
        NULL_REFUSED(call(c, window, data, two, next, 0, NULL), "target_type");
    }
    FAILS(sateen_put(window, data, two, 0, 36, two), BOUNDS, "sateen_put at rank 0: bytes 36..44");
    FAILS(sateen_accumulate(window, data, two, next, 0, two, 12), ARGUMENT, "12 is not an op");
    FAILS(sateen_accumulate(window, data, reals, next, 0, reals, SATEEN_BIT_XOR), ARGUMENT,
          "no meaning for f32");
    NULL_REFUSED(sateen_accumulate_scaled(window, data, two, next, 0, two, NULL), "scale");
    int32_t old[3];
    NULL_REFUSED(sateen_fetch_accumulate(window, data, two, old, NULL, next, 0, two, SATEEN_SUM, NULL),
                 "previous_type");
    NULL_REFUSED(sateen_fetch_accumulate(window, data, two, NULL, two, next, 0, two, SATEEN_SUM, NULL),
                 "previous");
    FAILS(sateen_fetch_accumulate(window, data, two, old, three, next, 0, two, SATEEN_SUM, NULL),
          MISMATCH, "3 elements");
    FAILS(sateen_fetch_accumulate(window, data, two, old, two, next, 0, two, SATEEN_MIN, data),
          ARGUMENT, "only SATEEN_SUM takes a scale");
    FREE(two, three, reals, wide, backwards);
}

static void scalar_calls(void) {
    const sateen_primitive p = SATEEN_I32;
    int32_t *old = &data[1];
    NULL_REFUSED(sateen_fetch_op(window, NULL, old, p, next, 0, SATEEN_SUM), "operand");
    NULL_REFUSED(sateen_fetch_op(window, data, NULL, p, next, 0, SATEEN_SUM), "previous");
    NULL_REFUSED(sateen_fetch(window, NULL, p, next, 0), "value");
    NULL_REFUSED(sateen_compare_swap(window, NULL, data, old, p, next, 0), "expected");
    NULL_REFUSED(sateen_compare_swap(window, data, NULL, old, p, next, 0), "desired");
    FAILS(sateen_fetch_op(window, data, old, 0, next, 0, SATEEN_SUM), ARGUMENT, "not a primitive");
    FAILS(sateen_fetch_op(window, data, old, p, next, 0, 0), ARGUMENT, "not an operation");
    FAILS(sateen_fetch_op(window, data, old, p, next, 37, SATEEN_SUM), BOUNDS, "37..41");
    FAILS(sateen_swap(window, data, old, p, size, 0), RANK, "no rank");
    FAILS(sateen_flush(window, size), RANK, "sateen_flush: there is no rank");
    FAILS(sateen_flush_local(window, -3), RANK, "no rank -3");
    FAILS(sateen_flush(window, -1), RANK, "no rank -1");
    NULL_REFUSED(sateen_flush_all(NULL), "window");
    NULL_REFUSED(sateen_flush(NULL, 0), "window");
    NULL_REFUSED(sateen_fence(NULL), "window");
}

static void calls_on_arrays(void) {
    const sateen_primitive p = SATEEN_I32;
    const int64_t *near = STEPS(4, 0), *far = STEPS(40, 0);
    const size_t *two = SIZES(2), *one = SIZES(1);
    NULL_REFUSED(sateen_put_strided(window, data, NULL, next, 0, near, 1, 1, two, p), "origin_strides");
    NULL_REFUSED(sateen_get_strided(window, data, near, next, 0, NULL, 1, 1, two, p), "target_strides");
    NULL_REFUSED(sateen_put_strided(window, data, near, next, 0, near, 1, 1, NULL, p), "counts");
    FAILS(sateen_put_strided(window, data, near, next, 0, far, 1, 1, two, p), BOUNDS, "0..44");
    FAILS(sateen_put_strided(window, data, near, next, 0, near, SIZE_MAX, 1, two, p), ARGUMENT,
          "more than any memory");
    FAILS(sateen_put_strided(window, data, near, next, 0, near, 1, 1, SIZES(SIZE_MAX), p), ARGUMENT,
          "overflow");
    NULL_REFUSED(sateen_put_iovec(window, data, near, next, 0, NULL, 2, 1, one, p), "target_displacements");
    NULL_REFUSED(sateen_put_iovec(window, data, near, next, 0, near, 2, 2, NULL, p), "blocks");
    FAILS(sateen_put_iovec(window, data, near, next, 0, near, 2, 0, one, p), ARGUMENT, "block_entries");
    FAILS(sateen_get_iovec(window, data, near, next, 0, far, 2, 1, one, p), BOUNDS, "0..44");
    FAILS(sateen_put_iovec(window, NULL, near, next, 0, near, 2, 1, one, p), ARGUMENT, "null pointer");
    FAILS(sateen_put_iovec(window, data, near, next, 0, near, 2, 1, one, 77), ARGUMENT, "primitive");
    FAILS(sateen_iput(window, data, 0, next, 0, 1, 2, p), ARGUMENT, "strides of 1 or more, not 0");
    FAILS(sateen_iget(window, data, 1, next, 0, -2, 2, p), ARGUMENT, "not -2");
    FAILS(sateen_iput(window, data, 1, next, 0, 5, 3, p), BOUNDS, "0..44");
}

void test_refusals(void) {
    fresh_window(40, 0);
    typed_calls();
    scalar_calls();
    calls_on_arrays();
    CHECK(!request);
    HOLDS(data, 1, 2, 3);

    sateen_type *two = row(2, SATEEN_I32), *ends = scattered(2, 1, STEPS(-1, -10));
    OK(sateen_put(window, data, two, next, 40, ends));
    settle();
    HOLDS(w, 2, 0, 0, 0, 0, 0, 0, 0, 0, 1);
    FREE(two, ends);
}
