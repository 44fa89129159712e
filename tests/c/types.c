// Types and the local kernels, which need no job.
#include <pthread.h>

#include "check.h"

static const int32_t numbers[24] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,
                                    12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23};

// The constructor makes a type `t` that selects these elements of `numbers`, and no others.
#define SELECTS(constructor, ...)                                          \
    do {                                                                   \
        sateen_type *t;                                                    \
        int32_t packed[COUNT(INTS(__VA_ARGS__))];                          \
        size_t bytes;                                                      \
        OK(constructor);                                                   \
        OK(sateen_type_size(t, &bytes));                                   \
        CHECK(bytes == sizeof packed);                                     \
        OK(sateen_pack(numbers, t, packed, sizeof packed));                \
        HOLDS(packed, __VA_ARGS__);                                        \
        sateen_type_free(t);                                               \
    } while (0)

static void constructors_select_their_elements(void) {
    const sateen_primitive p = SATEEN_I32;
    SELECTS(sateen_type_contiguous(3, p, &t), 0, 1, 2);
    SELECTS(sateen_type_vector(3, 2, 5, p, &t), 0, 1, 5, 6, 10, 11);
    SELECTS(sateen_type_vector_bytes(3, 2, 12, p, &t), 0, 1, 3, 4, 6, 7);
    SELECTS(sateen_type_indexed(2, SIZES(3, 1), STEPS(4, 0), p, &t), 4, 5, 6, 0);
    SELECTS(sateen_type_indexed_bytes(2, SIZES(1, 2), STEPS(20, 4), p, &t), 5, 1, 2);
    SELECTS(sateen_type_indexed_block(3, 2, STEPS(7, 0, 7), p, &t), 7, 8, 0, 1, 7, 8);
    SELECTS(sateen_type_indexed_block_bytes(2, 1, STEPS(12, 8), p, &t), 3, 2);
    SELECTS(sateen_type_strided(2, 1, SIZES(2, 3), STEPS(3, 1), p, &t), 0, 3, 1, 4, 2, 5);
    SELECTS(sateen_type_strided_bytes(2, 1, SIZES(2, 2), STEPS(8, 40), p, &t), 0, 2, 10, 12);
    SELECTS(sateen_type_strided(0, 2, NULL, NULL, p, &t), 0, 1);
    const size_t sizes[] = {4, 6}, subsizes[] = {2, 3}, starts[] = {1, 2};
    SELECTS(sateen_type_subarray(2, sizes, subsizes, starts, p, &t), 8, 9, 10, 14, 15, 16);
    SELECTS(sateen_type_subarray_fortran(2, sizes, subsizes, starts, p, &t), 9, 10, 13, 14, 17, 18);

    int32_t packed[6];
    sateen_type *backwards = vector(3, 2, -2);
    OK(sateen_pack(&numbers[4], backwards, packed, sizeof packed));
    HOLDS(packed, 4, 5, 2, 3, 0, 1);
    FREE(backwards, NULL);
}

static void queries_describe_a_type(void) {
    sateen_type *original, *type, *decoded;
    OK(sateen_type_indexed(4, SIZES(1, 2, 0, 1), STEPS(3, 4, 99, -2), SATEEN_I16, &original));
    OK(sateen_type_clone(original, &type));
    sateen_type_free(original);

    unsigned char wire[256];
    size_t needed, written = 7;
    OK(sateen_type_encode(type, NULL, 0, &needed));
    FAILS(sateen_type_encode(type, wire, needed - 1, &written), BOUNDS, "the type needs");
    CHECK(written == 7);
    OK(sateen_type_encode(type, wire, sizeof wire, &written));
    CHECK(written == needed);
    FAILS(sateen_type_decode(wire, written - 1, &decoded), ARGUMENT, "sateen_type_decode: ");
    OK(sateen_type_decode(wire, written, &decoded));

    for (int i = 0; i < 2; i++) {
        sateen_type *t = i ? decoded : type;
        sateen_primitive primitive;
        size_t elements, count, lengths[3] = {0, 0, 77};
        int64_t low, high, offsets[3];
        OK(sateen_type_primitive(t, &primitive));
        OK(sateen_type_elements(t, &elements));
        OK(sateen_type_bounds(t, &low, &high));
        CHECK(primitive == SATEEN_I16 && elements == 4 && low == -4 && high == 12);
        OK(sateen_type_blocks(t, 0, NULL, NULL, &count));
        OK(sateen_type_blocks(t, 1, offsets, lengths, &count));
        CHECK(count == 2 && lengths[1] == 0);
        OK(sateen_type_blocks(t, 3, offsets, lengths, &count));
        CHECK(offsets[0] == 6 && lengths[0] == 6 && offsets[1] == -4 && lengths[1] == 2);
        CHECK(lengths[2] == 77);
    }
    FREE(type, decoded);
}

static void kernels_resume_and_leave_gaps(void) {
    sateen_type *pairs = vector(3, 2, 3), *six = row(6, SATEEN_I32), *twice = vector(3, 2, 0);
    int32_t packed[6], spread[8] = {-1, -1, -1, -1, -1, -1, -1, -1}, ten = 10;
    OK(sateen_pack_range(numbers, pairs, 0, 3, packed, 12));
    OK(sateen_pack_range(numbers, pairs, 3, 3, packed + 3, 12));
    HOLDS(packed, 0, 1, 3, 4, 6, 7);
    OK(sateen_unpack_range(INTS(5, 6), 8, spread, pairs, 1, 2));
    HOLDS(spread, -1, 5, -1, 6, -1, -1, -1, -1);
    OK(sateen_unpack(packed, sizeof packed, spread, pairs));
    HOLDS(spread, 0, 1, -1, 3, 4, -1, 6, 7);
    OK(sateen_unpack_accumulate(INTS(1, 2), 8, spread, pairs, 3, 2, SATEEN_SUM, &ten));
    HOLDS(spread, 0, 1, -1, 3, 14, -1, 26, 7);
    OK(sateen_local_copy(numbers + 10, six, spread, pairs));
    HOLDS(spread, 10, 11, -1, 12, 13, -1, 14, 15);
    OK(sateen_local_accumulate(numbers, pairs, spread, twice, SATEEN_SUM, NULL));
    HOLDS(spread, 19, 23, -1, 12);
    OK(sateen_local_accumulate(numbers, pairs, spread, twice, SATEEN_SUM, &ten));
    HOLDS(spread, 109, 143, -1, 12);
    FREE(pairs, six, twice);
}

// Each constant means its C type: the larger of 1 and -1 shows the sign, and a product the rest.
#define MEANS(primitive, c_type, op, first, second, result)                  \
    do {                                                                     \
        c_type operand = (c_type)(first), target = (c_type)(second);         \
        sateen_type *one = row(1, primitive);                                \
        CHECK(sateen_primitive_size(primitive) == sizeof(c_type));           \
        OK(sateen_local_accumulate(&operand, one, &target, one, op, NULL));  \
        CHECK(target == (c_type)(result));                                   \
        sateen_type_free(one);                                               \
    } while (0)

static void constants_mean_what_they_say(void) {
    MEANS(SATEEN_I8, int8_t, SATEEN_MAX, 1, -1, 1);
    MEANS(SATEEN_I16, int16_t, SATEEN_MAX, 1, -1, 1);
    MEANS(SATEEN_I32, int32_t, SATEEN_MAX, -2, -1, -1);
    MEANS(SATEEN_I64, int64_t, SATEEN_MAX, 1, -1, 1);
    MEANS(SATEEN_U8, uint8_t, SATEEN_MIN, 1, -1, 1);
    MEANS(SATEEN_U16, uint16_t, SATEEN_MIN, 1, -1, 1);
    MEANS(SATEEN_U32, uint32_t, SATEEN_MIN, 1, -1, 1);
    MEANS(SATEEN_U64, uint64_t, SATEEN_MIN, 1, -1, 1);
    MEANS(SATEEN_F32, float, SATEEN_PROD, 1.5, -3, -4.5);
    MEANS(SATEEN_F64, double, SATEEN_PROD, 1.5, -3, -4.5);
    MEANS(SATEEN_C32, float _Complex, SATEEN_PROD, 1.5, -3, -4.5);
    MEANS(SATEEN_C64, double _Complex, SATEEN_PROD, 1.5, -3, -4.5);
    MEANS(SATEEN_I32, int32_t, SATEEN_REPLACE, 6, 12, 6);
    MEANS(SATEEN_I32, int32_t, SATEEN_SUM, 6, 12, 18);
    MEANS(SATEEN_I32, int32_t, SATEEN_BIT_AND, 6, 12, 4);
    MEANS(SATEEN_I32, int32_t, SATEEN_BIT_OR, 6, 12, 14);
    MEANS(SATEEN_I32, int32_t, SATEEN_BIT_XOR, 6, 12, 10);
    const sateen_op logical[] = {SATEEN_LOGICAL_AND, SATEEN_LOGICAL_OR, SATEEN_LOGICAL_XOR};
    for (int i = 0; i < 3; i++) {
        MEANS(SATEEN_I32, int32_t, logical[i], 6, 12, i != 2);
        MEANS(SATEEN_I32, int32_t, logical[i], 6, 0, i != 0);
    }
    char version[32];
    sprintf(version, "%d.%d.%d", SATEEN_VERSION_MAJOR, SATEEN_VERSION_MINOR, SATEEN_VERSION_PATCH);
    CHECK(!strcmp(sateen_version(), version));
}

static void bad_constructors_are_refused(void) {
    sateen_type *t = NULL;
    const sateen_primitive p = SATEEN_F64;
    const size_t *one = SIZES(1);
    const int64_t *step = STEPS(1, 1);
    NULL_REFUSED(sateen_type_contiguous(1, p, NULL), "out");
    NULL_REFUSED(sateen_type_indexed(1, NULL, step, p, &t), "blocks");
    NULL_REFUSED(sateen_type_indexed(1, one, NULL, p, &t), "displacements");
    NULL_REFUSED(sateen_type_indexed_block(1, 1, NULL, p, &t), "displacements");
    NULL_REFUSED(sateen_type_strided(1, 1, NULL, step, p, &t), "counts");
    NULL_REFUSED(sateen_type_strided(1, 1, one, NULL, p, &t), "strides");
    NULL_REFUSED(sateen_type_subarray(1, one, NULL, one, p, &t), "subsizes");
    NULL_REFUSED(sateen_type_decode(NULL, 8, &t), "buffer");
    FAILS(sateen_type_contiguous(1, 0, &t), ARGUMENT, "0 is not a primitive");
    FAILS(sateen_type_contiguous(1, 256 + p, &t), ARGUMENT, "is not a primitive");
    CHECK(sateen_primitive_size(13) == 0 && strstr(sateen_last_error(), "13 is not a primitive"));
    FAILS(sateen_type_contiguous(SIZE_MAX, p, &t), ARGUMENT, "overflow");
    FAILS(sateen_type_vector(SIZE_MAX / 16, 4, 4, p, &t), ARGUMENT, "overflow");
    FAILS(sateen_type_vector(3, 1, INT64_MIN, p, &t), ARGUMENT, "overflow");
    FAILS(sateen_type_indexed_block(1, 1, STEPS(INT64_MAX), p, &t), ARGUMENT, "overflow");
    FAILS(sateen_type_indexed(SIZE_MAX, one, step, p, &t), ARGUMENT, "more than any memory");
    FAILS(sateen_type_subarray(SIZE_MAX, one, one, one, p, &t), ARGUMENT, "more than any memory");
    FAILS(sateen_type_subarray(1, one, one, one, p, &t), ARGUMENT, "dimension 0");
    const void *odd = (const char *)step + 1;
    FAILS(sateen_type_indexed_block(1, 1, odd, p, &t), ARGUMENT, "not aligned");
    CHECK(t == NULL);
}

static void bad_kernel_calls_write_nothing(void) {
    sateen_type *two = row(2, SATEEN_I32), *three = vector(3, 1, 2), *reals = row(2, SATEEN_F32);
    int32_t out[2] = {-1, -1}, scale = 2;
    size_t size;
    int64_t low = 5;
    // A type that has been used takes a shorter way, which must refuse the same calls.
    for (int use = 0; use < 2; use++) {
        int32_t packed[2] = {0}, unpacked[2] = {0};
        OK(sateen_pack(&numbers[use], two, packed, sizeof packed));
        OK(sateen_unpack(packed, sizeof packed, unpacked, two));
        CHECK(unpacked[0] == numbers[use] && unpacked[1] == numbers[use + 1]);
    }
    FAILS(sateen_pack(numbers, two, out, 7), BOUNDS, "sateen_pack: `packed` has 7 bytes, but 8");
    FAILS(sateen_unpack(numbers, 7, out, two), BOUNDS, "has 7 bytes");
    FAILS(sateen_pack_range(numbers, three, 2, 2, out, 8), BOUNDS, "exceed a type of 3");
    FAILS(sateen_unpack_range(numbers, 8, out, three, SIZE_MAX, 2), BOUNDS, "exceed");
    NULL_REFUSED(sateen_pack(NULL, two, out, 8), "source");
    NULL_REFUSED(sateen_pack(numbers, NULL, out, 8), "type");
    NULL_REFUSED(sateen_pack(numbers, two, NULL, 8), "packed");
    NULL_REFUSED(sateen_unpack(numbers, 8, NULL, two), "target");
    NULL_REFUSED(sateen_local_copy(numbers, NULL, out, two), "source_type");
    NULL_REFUSED(sateen_local_copy(numbers, two, NULL, two), "target");
    NULL_REFUSED(sateen_type_size(NULL, &size), "type");
    NULL_REFUSED(sateen_type_elements(two, NULL), "elements");
    NULL_REFUSED(sateen_type_bounds(two, &low, NULL), "high");
    FAILS(sateen_local_copy(numbers, three, out, two), MISMATCH, "has 3 elements");
    FAILS(sateen_local_copy(numbers, reals, out, two), MISMATCH, "of f32");
    FAILS(sateen_local_accumulate(numbers, two, out, two, 99, NULL), ARGUMENT, "99 is not an op");
    FAILS(sateen_local_accumulate(numbers, two, out, two, SATEEN_MAX, &scale), ARGUMENT, "scale");
    FAILS(sateen_local_accumulate(numbers, reals, out, reals, SATEEN_BIT_OR, NULL), ARGUMENT,
          "no meaning for f32");
    HOLDS(out, -1, -1);
    CHECK(low == 5 && sateen_last_error_peer() == -1);
    FREE(two, three, reals);
}

static void *fail_on_another_thread(void *unused) {
    CHECK(!strcmp(sateen_last_error(), ""));
    FAILS(sateen_barrier(NULL), ARGUMENT, "sateen_barrier: `team`");
    return unused;
}

static void each_thread_has_its_last_error(void) {
    pthread_t thread;
    NULL_REFUSED(sateen_init(NULL), "world");
    CHECK(!pthread_create(&thread, NULL, fail_on_another_thread, NULL));
    CHECK(!pthread_join(thread, NULL));
    sateen_type_free(row(1, SATEEN_U8));
    CHECK(!strcmp(sateen_last_error(), "sateen_init: `world` is a null pointer"));
}

static void types_compose(void) {
    sateen_type *ends = scattered(2, 1, STEPS(3, 0)), *pair = row(2, SATEEN_I32), *raw, *none = NULL;
    SELECTS(sateen_type_field(3, 2, 4, 20, SATEEN_I32, &t), 1, 2, 6, 7, 11, 12);
    SELECTS(sateen_type_repeat(ends, 2, 10, &t), 3, 0, 13, 10);
    SELECTS(sateen_type_repeat_bytes(ends, 2, 16, &t), 3, 0, 7, 4);
    SELECTS(sateen_type_shift(ends, 5, &t), 8, 5);
    SELECTS(sateen_type_shift_bytes(ends, 8, &t), 5, 2);
    SELECTS(sateen_type_concat(3, (sateen_type *[]){ends, pair, ends}, SATEEN_I32, &t), 3, 0, 0, 1, 3, 0);
    OK(sateen_type_as_bytes(ends, &raw));
    SELECTS(sateen_type_concat(1, &raw, SATEEN_U8, &t), 3, 0);
    FAILS(sateen_type_concat(2, (sateen_type *[]){ends, raw}, SATEEN_I32, &none), MISMATCH, "part 1 holds u8");
    FAILS(sateen_type_repeat(ends, SIZE_MAX, 1, &none), ARGUMENT, "overflow");
    NULL_REFUSED(sateen_type_concat(1, &none, SATEEN_I32, &none), "types[i]");
    CHECK(!none);
    FREE(ends, pair, raw);
}

static void predefined_types_serve_as_any_other(void) {
    sateen_type *three = sateen_type_of(3, SATEEN_I32), *column = vector(3, 1, 4), *none = NULL;
    int32_t got[3];
    size_t bytes;
    SELECTS((t = three, 0), 0, 1, 2);
    SELECTS(sateen_type_clone(three, &t), 0, 1, 2);
    SELECTS(sateen_type_repeat(three, 2, 5, &t), 0, 1, 2, 5, 6, 7);
    SELECTS(sateen_type_concat(2, (sateen_type *[]){three, column}, SATEEN_I32, &t), 0, 1, 2, 0, 4, 8);
    OK(sateen_local_copy(numbers, column, got, three));
    HOLDS(got, 0, 4, 8);
    OK(sateen_unpack(numbers + 5, sizeof got, got, three));
    HOLDS(got, 5, 6, 7);
    OK(sateen_type_size(sateen_type_of((size_t)1 << 50, SATEEN_C64), &bytes));
    CHECK(bytes == (size_t)1 << 54);
    OK(sateen_pack(NULL, sateen_type_of(0, SATEEN_F64), NULL, 0));
    FAILS(sateen_type_size(sateen_type_of(SATEEN_F64, 3), &bytes), ARGUMENT, "the count first");
    FAILS(sateen_pack(numbers, sateen_type_of(-1, SATEEN_I32), got, 12), ARGUMENT, "negative count");
    FAILS(sateen_type_import(1, 4, STEPS(6, 0, 1, 0), &none), ARGUMENT, "not a description");
    FREE(column, three);
}

int main(void) {
    predefined_types_serve_as_any_other();
    types_compose();
    constructors_select_their_elements();
    queries_describe_a_type();
    kernels_resume_and_leave_gaps();
    constants_mean_what_they_say();
    bad_constructors_are_refused();
    bad_kernel_calls_write_nothing();
    each_thread_has_its_last_error();
    puts("passed");
    return 0;
}
