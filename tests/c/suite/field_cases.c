// Inputs on which other libraries' C interfaces have gone wrong.
#include "suite.h"

static void empty_types_take_null_pointers(void) {
    sateen_type *empty[8];
    const sateen_primitive p = SATEEN_I32;
    OK(sateen_type_indexed(0, NULL, NULL, p, &empty[0]));
    OK(sateen_type_indexed_block(0, 3, NULL, p, &empty[1]));
    OK(sateen_type_indexed_block(1, 0, STEPS(INT64_MAX), p, &empty[2]));
    OK(sateen_type_contiguous(0, p, &empty[3]));
    OK(sateen_type_vector(0, 2, 3, p, &empty[4]));
    OK(sateen_type_vector(2, 0, 3, p, &empty[5]));
    OK(sateen_type_subarray(2, SIZES(3, 3), SIZES(2, 0), SIZES(1, 1), p, &empty[6]));
    OK(sateen_type_strided(1, 2, SIZES(0), STEPS(5), p, &empty[7]));
    fresh_window(0, 0);
    for (size_t i = 0; i < COUNT(empty); i++) {
        OK(sateen_put(window, NULL, empty[i], next, 0, empty[i]));
        OK(sateen_get(window, NULL, empty[i], next, 0, empty[i]));
        OK(sateen_accumulate(window, NULL, empty[i], next, 0, empty[i], SATEEN_SUM));
        OK(sateen_pack(NULL, empty[i], NULL, 0));
        OK(sateen_unpack(NULL, 0, NULL, empty[i]));
        OK(sateen_local_copy(NULL, empty[i], NULL, empty[i]));
        sateen_type_free(empty[i]);
    }
    settle();
}

static void an_empty_block_has_no_bounds(void) {
    sateen_type *two = row(2, SATEEN_I32), *padded;
    OK(sateen_type_indexed(3, SIZES(0, 2, 0), STEPS(-900, 1, 1ll << 62), SATEEN_I32, &padded));
    fresh_window(16, 0);
    OK(sateen_put(window, INTS(5, 6), two, next, 0, padded));
    settle();
    HOLDS(w, 0, 5, 6, 0);
    FREE(two, padded);
}

static void offsets_and_counts_have_64_bits(void) {
    sateen_type *three = row(3, SATEEN_I64), *far;
    sateen_type *few = row(3, SATEEN_U8), *many = row((1ull << 32) + 3, SATEEN_U8);
    OK(sateen_type_vector(3, 1, 300000000, SATEEN_I64, &far));
    fresh_window(5ull << 30, SATEEN_WINDOW_SPARSE);
    OK(sateen_put(window, STEPS(1, 2, 3), three, next, 16, far));
    FAILS(sateen_put(window, "abc", few, next, 0, many), MISMATCH, "4294967299");
    settle();
    const int64_t *words = (int64_t *)w;
    CHECK(words[2] == 1 && words[300000002] == 2 && words[600000002] == 3);
    CHECK(words[0] == 0 && words[505032720 / 8] == 0);
    FREE(three, far, few, many);
}

static void types_may_be_freed_in_flight(void) {
    sateen_type *two = row(2, SATEEN_I32);
    fresh_window(3000 * 4, 0);
    for (int k = 0; k < 1000; k++) {
        int64_t displacements[] = {3 * k + 2, 3 * k};
        int32_t origin[] = {k, -k};
        sateen_type *type = scattered(2, 1, displacements);
        OK(sateen_put(window, origin, two, next, 0, type));
        sateen_type_free(type);
        memset(displacements, 0xff, sizeof displacements);
        memset(origin, 0xff, sizeof origin);
    }
    settle();
    for (int k = 0; k < 1000; k++) HOLDS(w + 3 * k, -k, 0, k);
    FREE(two);
}

static void a_long_list_outlives_its_type(void) {
    enum { LENGTH = 30000 };
    static int64_t displacements[LENGTH];
    static int32_t ones[LENGTH], got[LENGTH];
    for (int64_t i = 0; i < LENGTH; i++) displacements[i] = 4 * i + i * i % 7 % 3, ones[i] = 1;
    sateen_type *all = row(LENGTH, SATEEN_I32), *list = scattered(LENGTH, 1, displacements);
    uint64_t lists = counted(SATEEN_COUNTER_LISTS_SENT);
    fresh_window(16 * LENGTH, 0);
    OK(sateen_start_accumulate(window, ones, all, next, 0, list, SATEEN_SUM, NULL));
    OK(sateen_start_get(window, got, all, next, 0, list, NULL));
    FREE(all, list);
    settle();
    CHECK(!memcmp(got, ones, sizeof ones));
    for (int i = 0; i < 4 * LENGTH; i++) CHECK(w[i] == (i == displacements[i / 4]));
    if (size > 1) CHECK((counted(SATEEN_COUNTER_LISTS_SENT) > lists) == (packed || fabric));
}

void test_field_cases(void) {
    empty_types_take_null_pointers();
    an_empty_block_has_no_bounds();
    offsets_and_counts_have_64_bits();
    types_may_be_freed_in_flight();
    a_long_list_outlives_its_type();
}
