// MPI's one-sided calls at their fastest: an allocated window, one passive epoch without checks,
// unordered accumulates, and built-in types for contiguous data.
#include "library.h"

#include <mpi.h>
#include <stdlib.h>

typedef struct {
    int count;
    MPI_Datatype handle;
} counted_type;

#define COUNTED(type) ((counted_type *)(type))->count, ((counted_type *)(type))->handle

static MPI_Win window;

static int *narrowed(const size_t *values, size_t count, int *into) {
    for (size_t i = 0; i < count; i++) into[i] = values[i];
    return into;
}

static MPI_Datatype derive(const layout *shape, MPI_Datatype element) {
    MPI_Datatype type;
    if (shape->kind == VECTOR) {
        MPI_Type_vector(shape->count, shape->block, shape->stride, element, &type);
    } else if (shape->kind == SUBARRAY) {
        int count = shape->dimensions, room[3][MAX_DIMENSIONS];
        MPI_Type_create_subarray(count, narrowed(shape->sizes, count, room[0]), narrowed(shape->subsizes, count, room[1]),
                                 narrowed(shape->starts, count, room[2]), MPI_ORDER_C, element, &type);
    } else {
        int count = shape->count, *room = malloc(2 * shape->count * sizeof *room);
        if (!room) fail("out of memory");
        int *displacements = narrowed((const size_t *)shape->displacements, count, room);
        if (shape->kind == INDEXED_BLOCK) MPI_Type_create_indexed_block(count, shape->block, displacements, element, &type);
        else MPI_Type_indexed(count, narrowed(shape->lengths, count, room + count), displacements, element, &type);
        free(room);
    }
    MPI_Type_commit(&type);
    return type;
}

static void *type_create(const layout *shape) {
    MPI_Datatype element = shape->width == 4 ? MPI_FLOAT : MPI_DOUBLE;
    counted_type *type = malloc(sizeof *type);
    if (!type) fail("out of memory");
    if (shape->count == 1 && !shape->displacements[0]) *type = (counted_type){shape->elements, element};
    else *type = (counted_type){1, derive(shape, element)};
    return type;
}

static void type_free(void *type) {
    MPI_Datatype *handle = &((counted_type *)type)->handle;
    if (*handle != MPI_FLOAT && *handle != MPI_DOUBLE) MPI_Type_free(handle);
    free(type);
}

static void pack(const void *source, void *type, void *packed, size_t bytes) {
    MPI_Pack(source, COUNTED(type), packed, bytes, &(int){0}, MPI_COMM_SELF);
}

static void unpack(const void *packed, size_t bytes, void *target, void *type) {
    MPI_Unpack(packed, bytes, &(int){0}, target, COUNTED(type), MPI_COMM_SELF);
}

static void *window_open(size_t bytes, int threads) {
    (void)threads;
    void *base;
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "accumulate_ordering", "none");
    MPI_Info_set(hints, "alloc_shared_noncontig", "true");
    // Whole pages, so that each rank's piece is aligned.
    MPI_Win_allocate((bytes | 4095) + 1, 1, hints, MPI_COMM_WORLD, &base, &window);
    MPI_Info_free(&hints);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    return base;
}

static void window_close(void) {
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void window_sync(void) { MPI_Win_sync(window); }

static void start_put(int thread, const void *origin, void *origin_type, size_t offset, void *target_type) {
    (void)thread;
    MPI_Put(origin, COUNTED(origin_type), TARGET, offset, COUNTED(target_type), window);
}

static void start_add(int thread, const void *origin, void *origin_type, size_t offset, void *target_type) {
    (void)thread;
    MPI_Accumulate(origin, COUNTED(origin_type), TARGET, offset, COUNTED(target_type), MPI_SUM, window);
}

static void flush(int thread) {
    (void)thread;
    MPI_Win_flush(TARGET, window);
}

static void put(const void *origin, void *origin_type, void *target_type) {
    start_put(0, origin, origin_type, 0, target_type);
    flush(0);
}

static void add(const void *origin, void *origin_type, void *target_type) {
    start_add(0, origin, origin_type, 0, target_type);
    flush(0);
}

static void get(void *origin, void *origin_type, void *target_type) {
    MPI_Get(origin, COUNTED(origin_type), TARGET, 0, COUNTED(target_type), window);
    MPI_Win_flush_local(TARGET, window);
}

static int64_t fetch_add(int64_t value) {
    int64_t previous;
    MPI_Fetch_and_op(&value, &previous, MPI_INT64_T, TARGET, 0, MPI_SUM, window);
    MPI_Win_flush_local(TARGET, window);
    return previous;
}

static void team_broadcast(double *data, size_t count, int root) { MPI_Bcast(data, count, MPI_DOUBLE, root, MPI_COMM_WORLD); }

static void sum(double *data, size_t count) { MPI_Allreduce(MPI_IN_PLACE, data, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }

static void all_gather(const double *mine, size_t count, double *all) {
    MPI_Allgather(mine, count, MPI_DOUBLE, all, count, MPI_DOUBLE, MPI_COMM_WORLD);
}

// Packed by hand into a buffer that is kept, after an all-to-all of the counts.
static size_t move_particles(const particle *particles, size_t count, const int *owners, particle *received) {
    static particle *packed;
    static size_t room;
    if (count > room) free(packed), packed = allocate((room = count) * sizeof *packed);
    int sent[2] = {0, 0}, due[2];
    for (size_t i = 0; i < count; i++) sent[owners[i]]++;
    int next[] = {0, sent[0]};
    for (size_t i = 0; i < count; i++) packed[next[owners[i]]++] = particles[i];
    sent[0] *= sizeof *packed, sent[1] *= sizeof *packed;
    MPI_Alltoall(sent, 1, MPI_INT, due, 1, MPI_INT, MPI_COMM_WORLD);
    MPI_Alltoallv(packed, sent, (int[]){0, sent[0]}, MPI_BYTE, received, due, (int[]){0, due[0]}, MPI_BYTE, MPI_COMM_WORLD);
    return (due[0] + due[1]) / sizeof *packed;
}

const library_calls library = {
    .type_create = type_create, .type_free = type_free, .pack = pack, .unpack = unpack,
    .window_open = window_open, .window_close = window_close, .window_sync = window_sync,
    .put = put, .get = get, .add = add, .fetch_add = fetch_add,
    .start_put = start_put, .start_add = start_add, .flush = flush,
    .team_broadcast = team_broadcast, .sum = sum, .all_gather = all_gather, .move_particles = move_particles,
};
