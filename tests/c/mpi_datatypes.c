// Imported datatypes select what MPI_Pack does. The argument is the number of random ones.
#include <sateen_mpi.h>

#include "check.h"

enum { MOST = 4, REACH = 1 << 20 };

static uint64_t state;

static int below(int bound) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int)((state >> 33) % (uint64_t)bound);
}

// A datatype, and the primitive of all its elements: 0 if it has none, SATEEN_U8 if they differ.
typedef struct {
    MPI_Datatype type;
    sateen_primitive primitive;
    int is_derived;
} sample;

// Open MPI 5 packs complex numbers wrongly at some strides in bytes, so the last two are not nested.
enum { PREDEFINED = 15, NESTED = 13 };

static sample predefined(int choice) {
    const sample all[PREDEFINED] = {
        {MPI_DOUBLE, SATEEN_F64, 0}, {MPI_INT, SATEEN_I32, 0}, {MPI_CHAR, SATEEN_U8, 0},
        {MPI_FLOAT, SATEEN_F32, 0}, {MPI_SHORT, SATEEN_I16, 0}, {MPI_UNSIGNED_LONG_LONG, SATEEN_U64, 0},
        {MPI_INT8_T, SATEEN_I8, 0}, {MPI_DOUBLE_PRECISION, SATEEN_F64, 0}, {MPI_INTEGER8, SATEEN_I64, 0},
        {MPI_2INT, SATEEN_I32, 0}, {MPI_SHORT_INT, SATEEN_U8, 0}, {MPI_DOUBLE_INT, SATEEN_U8, 0},
        {MPI_BYTE, SATEEN_U8, 0}, {MPI_C_DOUBLE_COMPLEX, SATEEN_C64, 0}, {MPI_COMPLEX, SATEEN_C32, 0}};
    return all[choice];
}

// Where MPI has them, half the calls are to the large-count form, which decodes differently.
#if MPI_VERSION >= 4
#define MAKE(name, small, large) (below(2) ? MPI_Type_##name small : MPI_Type_##name##_c large)
#else
#define MAKE(name, small, large) MPI_Type_##name small
#endif

static void release(sample *old) {
    if (old->is_derived) MPI_Type_free(&old->type);
}

static sample nest(int depth) {
    if (depth == 0) return predefined(below(2) ? 0 : below(NESTED));
    sample olds[MOST] = {nest(depth - 1)}, made = {MPI_DATATYPE_NULL, olds[0].primitive, 1};
    MPI_Datatype old = olds[0].type, types[MOST] = {old}, *to = &made.type;
    const int n = 1 + below(MOST), block = 1 + below(3), axes = 1 + below(3);
    const int order = below(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    MPI_Aint addresses[MOST], low, extent;
    MPI_Type_get_extent(old, &low, &extent);
    // Open MPI packs a stride of -1 byte as if it were the extent.
    const int step = below(300) - 100, bytes = step == -1 ? 0 : step;
    const int turn = below(12) - 4, stride = turn * extent == -1 ? 2 : turn;
    int blocks[MOST], places[MOST], sizes[MOST], subsizes[MOST], starts[MOST];
    int how[MOST], dealt[MOST], ranks[MOST], team = 1, members = 1;
    MPI_Count large[6][MOST];
    for (int i = 0; i < MOST; i++) {
        large[0][i] = blocks[i] = below(8) ? 1 + below(3) : i == 0;
        large[1][i] = places[i] = below(20) - 6;
        large[2][i] = addresses[i] = below(2) ? 8 * (below(40) - 10) : below(300) - 100;
        large[3][i] = sizes[i] = 1 + below(7);
        large[4][i] = subsizes[i] = 1 + below(sizes[i]);
        large[5][i] = starts[i] = below(sizes[i] - subsizes[i] + 1);
        how[i] = (const int[]){MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}[below(3)];
        ranks[i] = how[i] == MPI_DISTRIBUTE_NONE ? 1 : 1 + below(3);
        dealt[i] = how[i] == MPI_DISTRIBUTE_BLOCK ? (sizes[i] + ranks[i] - 1) / ranks[i] + below(2) : 1 + below(3);
        if (how[i] == MPI_DISTRIBUTE_NONE || below(2)) dealt[i] = MPI_DISTRIBUTE_DFLT_DARG;
        if (i < axes) team *= ranks[i];
    }
    (void)large;
    const int rank = below(team);
    switch (below(13)) {
    case 0: MPI_Type_dup(old, to); break;
    case 1: MAKE(contiguous, (n, old, to), (n, old, to)); break;
    case 2: MAKE(vector, (n, block, stride, old, to), (n, block, stride, old, to)); break;
    case 3: MAKE(create_hvector, (n, block, bytes, old, to), (n, block, bytes, old, to)); break;
    case 4: MAKE(indexed, (n, blocks, places, old, to), (n, large[0], large[1], old, to)); break;
    case 5: MAKE(create_hindexed, (n, blocks, addresses, old, to), (n, large[0], large[2], old, to)); break;
    case 6: MAKE(create_indexed_block, (n, block, places, old, to), (n, block, large[1], old, to)); break;
    case 7: MAKE(create_hindexed_block, (n, block, addresses, old, to), (n, block, large[2], old, to)); break;
    case 8:
        extent = 1 + below(64);
        MAKE(create_resized, (old, stride, extent, to), (old, stride, extent, to));
        break;
    case 9:
        MAKE(create_subarray, (axes, sizes, subsizes, starts, order, old, to),
             (axes, large[3], large[4], large[5], order, old, to));
        break;
    case 10:
        MAKE(create_darray, (team, rank, axes, sizes, how, dealt, ranks, order, old, to),
             (team, rank, axes, large[3], how, dealt, ranks, order, old, to));
        break;
    default:
        for (; members < n; members++) {
            olds[members] = nest(below(depth));
            types[members] = olds[members].type;
            const sateen_primitive next = blocks[members] ? olds[members].primitive : 0;
            if (next && next != made.primitive) made.primitive = made.primitive ? SATEEN_U8 : next;
        }
        MAKE(create_struct, (n, blocks, addresses, types, to), (n, large[0], large[2], types, to));
    }
    for (int i = 0; i < members; i++) release(&olds[i]);
    MPI_Count size;
    MPI_Type_size_x(made.type, &size);
    if (size > 0) return made;
    // MPI libraries disagree with themselves on the bounds of an empty datatype, so none is nested.
    sateen_type *empty;
    size_t imported;
    OK(sateen_type_from_mpi(3, made.type, &empty));
    OK(sateen_type_size(empty, &imported));
    CHECK(imported == 0);
    sateen_type_free(empty);
    release(&made);
    return predefined(1);
}

static unsigned char memory[2 * REACH], ours[REACH], theirs[REACH];

// False if the datatype is too large to try.
static int agrees(sample it, int count, int seed) {
    MPI_Count size, low, span, lower, extent;
    MPI_Type_size_x(it.type, &size);
    MPI_Type_get_extent_x(it.type, &lower, &extent);
    MPI_Type_get_true_extent_x(it.type, &low, &span);
    if (size * count > 20000 || llabs(low) + span + count * llabs(extent) > REACH) return 0;
    sateen_type *type;
    sateen_primitive primitive;
    size_t bytes;
    int position = 0;
    OK(sateen_type_from_mpi(count, it.type, &type));
    if (it.is_derived) MPI_Type_commit(&it.type);
    MPI_Pack(memory + REACH, count, it.type, theirs, REACH, &position, MPI_COMM_SELF);
    OK(sateen_pack(memory + REACH, type, ours, REACH));
    OK(sateen_type_size(type, &bytes));
    OK(sateen_type_primitive(type, &primitive));
    const int is_same = bytes == (size_t)position && !memcmp(ours, theirs, bytes);
    if (!is_same || primitive != it.primitive) fprintf(stderr, "the datatype of seed %d differs\n", seed);
    CHECK(is_same && primitive == it.primitive);
    sateen_type_free(type);
    return 1;
}

static void regular_nests_stay_small(void) {
    MPI_Datatype row, box, resized, wrapped;
    MPI_Type_vector(1000, 2, 5, MPI_DOUBLE, &row);
    MPI_Type_create_subarray(2, (int[]){1000, 1000}, (int[]){900, 800}, (int[]){7, 9}, MPI_ORDER_C, row, &box);
    MPI_Type_create_resized(box, 0, 8, &resized);
    MPI_Type_create_struct(1, (int[]){3}, (MPI_Aint[]){64}, &resized, &wrapped);
    sateen_type *type;
    size_t elements, wire;
    OK(sateen_type_from_mpi(1000, wrapped, &type));
    OK(sateen_type_elements(type, &elements));
    OK(sateen_type_encode(type, NULL, 0, &wire));
    CHECK(elements == (size_t)2000 * 900 * 800 * 3 * 1000 && wire <= 24 + 5 * 16);
    sateen_type_free(type);
    MPI_Type_free(&row), MPI_Type_free(&box), MPI_Type_free(&resized), MPI_Type_free(&wrapped);
}

static void unusual_datatypes(void) {
    for (int choice = 0; choice < PREDEFINED; choice++) CHECK(agrees(predefined(choice), 3, -1));
    sample real = {MPI_DATATYPE_NULL, SATEEN_F64, 0}, row = {MPI_DATATYPE_NULL, SATEEN_F64, 1};
    MPI_Type_create_f90_real(15, 300, &real.type);
    MPI_Type_contiguous(3, real.type, &row.type);
    CHECK(agrees(real, 2, -1) && agrees(row, 2, -1));
    release(&row);
    MPI_Type_create_resized(MPI_DOUBLE, 0, -24, &row.type);
    CHECK(agrees(row, 3, -1) && agrees(row, 0, -1));
    release(&row);

    // Absolute addresses, as for MPI_BOTTOM, are taken from any base that the type is shifted to.
    sateen_type *absolute, *relative;
    int32_t values[] = {5, 6, 7}, got[2];
    MPI_Aint addresses[2];
    MPI_Get_address(&values[2], &addresses[0]);
    MPI_Get_address(&values[0], &addresses[1]);
    MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &row.type);
    OK(sateen_type_from_mpi(1, row.type, &absolute));
    OK(sateen_type_shift_bytes(absolute, -addresses[1], &relative));
    OK(sateen_pack(values, relative, got, sizeof got));
    HOLDS(got, 7, 5);
    FREE(absolute, relative);
    release(&row);

    sateen_type *none = NULL;
    FAILS(sateen_type_from_mpi(1, MPI_DATATYPE_NULL, &none), ARGUMENT, "MPI_DATATYPE_NULL");
    FAILS(sateen_type_from_mpi(-1, MPI_INT, &none), ARGUMENT, "overflow");
    NULL_REFUSED(sateen_type_from_mpi(1, MPI_INT, NULL), "out");
    CHECK(!none);
}

int main(int argc, char **argv) {
    sateen_type *none;
    FAILS(sateen_type_from_mpi(1, MPI_INT, &none), ARGUMENT, "MPI is not running");
    MPI_Init(&argc, &argv);
    for (size_t i = 0; i < sizeof memory; i++) memory[i] = (unsigned char)below(256);
    const int seeds = argc > 1 ? atoi(argv[1]) : 3000;
    int tried = 0;
    for (int seed = 0; seed < seeds; seed++) {
        state = (uint64_t)seed * 0x9e3779b97f4a7c15u;
        sample it = nest(seed % 5);
        tried += agrees(it, 1 + below(3), seed);
        release(&it);
    }
    CHECK(tried > seeds * 9 / 10);
    regular_nests_stay_small();
    unusual_datatypes();
    MPI_Finalize();
    puts("passed");
    return 0;
}
