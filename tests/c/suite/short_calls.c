// Small calls have a short way where the piece is mapped. On every path they must do the same.
#include "suite.h"

// Rows begin just before the end of a stripe lock's run of bytes, so that the longer ones need two locks.
enum { EDGE = 128 << 10, START = EDGE - 21, LONGEST = 1100, GAP = 0xee };

// The bytes from START are `length` multiples of `factor`, with untouched ones on both sides.
static void expect(size_t length, int factor) {
    unsigned char got[LONGEST + 2];
    sateen_type *all = sateen_type_of(length + 2, SATEEN_U8);
    OK(sateen_atomic_get(window, got, all, next, START - 1, all));
    CHECK(got[0] == 0 && got[length + 1] == 0);
    for (size_t i = 0; i < length; i++) CHECK(got[1 + i] == (unsigned char)(factor * (1 + i % 7)));
}

static void rows_of_every_length_touch_only_their_bytes(void) {
    const sateen_primitive integers[] = {SATEEN_U8, SATEEN_I16, SATEEN_U32, SATEEN_I64, SATEEN_U64};
    const size_t lengths[] = {1, 2, 3, 4, 6, 8, 12, 16, 24, 1016, 1024, 1032};
    unsigned char data[LONGEST], got[LONGEST];
    for (size_t i = 0; i < LONGEST; i++) data[i] = 1 + i % 7;
    fresh_window(EDGE + LONGEST, 0);
    for (size_t l = 0; l < COUNT(lengths); l++)
        for (size_t p = 0; p < COUNT(integers); p++) {
            size_t bytes = lengths[l], width = sateen_primitive_size(integers[p]), count = bytes / width;
            if (bytes % width) continue;
            sateen_type *made = row(count, integers[p]), *predefined = sateen_type_of(count, integers[p]);
            const int64_t *dense = STEPS(-5, width);
            sateen_request *request = NULL;
            OK(sateen_put(window, data, made, next, START, predefined));
            OK(sateen_start_accumulate(window, data, predefined, next, START, made, SATEEN_SUM, &request));
            CHECK(request);
            OK(sateen_request_wait(&request));
            OK(sateen_accumulate_strided(window, data, dense, next, START, dense, 2, 1, SIZES(1, count),
                                         integers[p], SATEEN_SUM, NULL));
            expect(bytes, 3);
            OK(sateen_put_strided(window, data, dense, next, START, dense, 2, 1, SIZES(1, count), integers[p]));
            expect(bytes, 1);
            memset(got, GAP, sizeof got);
            OK(sateen_get(window, got, made, next, START, made));
            CHECK(!memcmp(got, data, bytes) && got[bytes] == GAP);
            memset(got, GAP, sizeof got);
            OK(sateen_local_copy(data, made, got, predefined));
            CHECK(!memcmp(got, data, bytes) && got[bytes] == GAP);
            FREE(made);
        }
}

static void only_rows_from_the_base_pass_for_rows(void) {
    sateen_type *two = sateen_type_of(2, SATEEN_I32), *shifted = scattered(1, 2, STEPS(1));
    int32_t got[3] = {-1, -1, -1}, ten = 10;
    fresh_window(32, 0);
    OK(sateen_put(window, INTS(9, 1, 2), shifted, next, 0, shifted));
    OK(sateen_accumulate(window, INTS(10, 20), two, next, 0, shifted, SATEEN_SUM));
    OK(sateen_get(window, got, shifted, next, 4, two));
    HOLDS(got, -1, 11, 22);
    OK(sateen_local_copy(INTS(9, 5, 6), shifted, got, two));
    HOLDS(got, 5, 6, 22);
    // One side is dense, and the other is not.
    OK(sateen_put_strided(window, INTS(3, 4), STEPS(4), next, 12, STEPS(8), 1, 1, SIZES(2), SATEEN_I32));
    OK(sateen_put_strided(window, INTS(7, 9, 8), STEPS(8), next, 24, STEPS(4), 1, 1, SIZES(2), SATEEN_I32));
    OK(sateen_put_strided(window, INTS(9), STEPS(4), next, 0, STEPS(4), 1, 1, SIZES(0), SATEEN_I32));
    OK(sateen_accumulate_strided(window, INTS(3), NULL, next, 16, NULL, 0, 1, NULL, SATEEN_I32, SATEEN_SUM, &ten));
    // The sizes would wrap round to one element.
    FAILS(sateen_put_strided(window, got, NULL, next, 0, NULL, 0, SIZE_MAX / 4 + 2, NULL, SATEEN_I32), ARGUMENT,
          "overflow");
    FAILS(sateen_put_strided(window, got, STEPS(4), next, 0, STEPS(4), 1, 1, SIZES(SIZE_MAX / 4 + 2), SATEEN_I32),
          ARGUMENT, "overflow");
    sateen_type *absurd = sateen_type_of(SIZE_MAX / 4 + 2, SATEEN_I32);
    FAILS(sateen_put(window, got, absurd, next, 0, absurd), ARGUMENT, "sateen_type_of");
    settle();
    HOLDS(w, 0, 11, 22, 3, 30, 4, 7, 8);
    FREE(shifted);
}

static void sums_of_eight_bytes_keep_their_types(uint64_t flags) {
    sateen_type *real = sateen_type_of(1, SATEEN_F64);
    uint64_t counter = UINT64_MAX;
    double half = 0.5, sum;
    fresh_window(16, flags);
    OK(sateen_fetch_op(window, &counter, &counter, SATEEN_U64, next, 0, SATEEN_SUM));
    CHECK(counter == 0);
    counter = 3;
    OK(sateen_fetch_op(window, &counter, &counter, SATEEN_I64, next, 0, SATEEN_SUM));
    CHECK(counter == UINT64_MAX);
    OK(sateen_accumulate(window, &half, real, next, 8, real, SATEEN_SUM));
    OK(sateen_fetch_op(window, &half, &sum, SATEEN_F64, next, 8, SATEEN_SUM));
    CHECK(sum == 0.5);
    if (flags) FAILS(sateen_accumulate(window, &half, real, next, 4, real, SATEEN_SUM), UNSUPPORTED, "aligned");
    settle();
    CHECK(!memcmp(w, &(uint64_t){2}, 8) && !memcmp(w + 2, &(double){1}, 8));
}

void test_short_calls(void) {
    rows_of_every_length_touch_only_their_bytes();
    only_rows_from_the_base_pass_for_rows();
    sums_of_eight_bytes_keep_their_types(0);
    sums_of_eight_bytes_keep_their_types(SATEEN_WINDOW_ATOMICITY_WORDS);
}
