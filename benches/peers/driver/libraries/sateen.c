// Sateen's C interface, with default settings.
#include "library.h"

#include <sateen.h>
#include <stdlib.h>

#define TRY(call) ((call) == SATEEN_SUCCESS ? (void)0 : fail("%s", sateen_last_error()))

static sateen_team *world;
static sateen_window *window, *handles[THREADS];
static sateen_context *contexts[THREADS];
static int context_count;
static sateen_forest *forest;
static size_t forest_width;

void job_start(bool threaded) {
    (void)threaded;
    TRY(sateen_init(&world));
    rank = sateen_team_rank(world);
    ranks = sateen_team_size(world);
}

void job_barrier(void) { TRY(sateen_barrier(world)); }

double job_largest(double value) {
    TRY(sateen_all_reduce(world, &value, 1, SATEEN_F64, SATEEN_MAX));
    return value;
}

void job_end(void) { TRY(sateen_finalize(world)); }

static void *type_create(const layout *shape) {
    sateen_primitive element = shape->width == 4 ? SATEEN_F32 : SATEEN_F64;
    sateen_type *type = NULL;
    switch (shape->kind) {
    case VECTOR:
        TRY(sateen_type_vector(shape->count, shape->block, shape->stride, element, &type));
        break;
    case INDEXED_BLOCK:
        TRY(sateen_type_indexed_block(shape->count, shape->block, shape->displacements, element, &type));
        break;
    case INDEXED:
        TRY(sateen_type_indexed(shape->count, shape->lengths, shape->displacements, element, &type));
        break;
    case SUBARRAY:
        TRY(sateen_type_subarray(shape->dimensions, shape->sizes, shape->subsizes, shape->starts, element, &type));
        break;
    }
    return type;
}

static void type_free(void *type) { sateen_type_free(type); }

static void pack(const void *source, void *type, void *packed, size_t bytes) {
    TRY(sateen_pack(source, type, packed, bytes));
}

static void unpack(const void *packed, size_t bytes, void *target, void *type) {
    TRY(sateen_unpack(packed, bytes, target, type));
}

static void *window_open(size_t bytes, int threads) {
    void *base;
    TRY(sateen_window_allocate(world, bytes, 0, &base, &window));
    handles[0] = window;
    context_count = threads > 1 && rank != TARGET ? threads : 0;
    for (int i = 0; i < context_count; i++) {
        TRY(sateen_context_create(world, &contexts[i]));
        TRY(sateen_window_on(window, contexts[i], &handles[i]));
    }
    return base;
}

static void window_close(void) {
    for (int i = 0; i < context_count; i++) {
        TRY(sateen_window_free(handles[i]));
        TRY(sateen_context_free(contexts[i]));
    }
    TRY(sateen_window_free(window));
}

static void put(const void *origin, void *origin_type, void *target_type) {
    TRY(sateen_put(window, origin, origin_type, TARGET, 0, target_type));
    TRY(sateen_flush(window, TARGET));
}

static void get(void *origin, void *origin_type, void *target_type) {
    TRY(sateen_get(window, origin, origin_type, TARGET, 0, target_type));
}

static void add(const void *origin, void *origin_type, void *target_type) {
    TRY(sateen_accumulate(window, origin, origin_type, TARGET, 0, target_type, SATEEN_SUM));
    TRY(sateen_flush(window, TARGET));
}

static int64_t fetch_add(int64_t value) {
    int64_t previous;
    TRY(sateen_fetch_op(window, &value, &previous, SATEEN_I64, TARGET, 0, SATEEN_SUM));
    return previous;
}

static void start_put(int thread, const void *origin, void *origin_type, size_t offset, void *target_type) {
    TRY(sateen_start_put(handles[thread], origin, origin_type, TARGET, offset, target_type, NULL));
}

static void start_add(int thread, const void *origin, void *origin_type, size_t offset, void *target_type) {
    TRY(sateen_start_accumulate(handles[thread], origin, origin_type, TARGET, offset, target_type, SATEEN_SUM, NULL));
}

static void flush(int thread) { TRY(sateen_flush(handles[thread], TARGET)); }

static void forest_open(size_t roots, size_t leaves, const int *owners, const size_t *indices, size_t width) {
    sateen_root *edges = allocate(leaves * sizeof *edges);
    for (size_t i = 0; i < leaves; i++) edges[i] = (sateen_root){.rank = owners[i], .index = indices[i]};
    TRY(sateen_forest_create(world, roots, leaves, NULL, edges, &forest));
    free(edges);
    forest_width = width;
}

static void forest_close(void) { TRY(sateen_forest_free(forest)); }

static void broadcast(const double *roots, double *leaves) {
    TRY(sateen_forest_broadcast(forest, SATEEN_F64, forest_width, roots, leaves, SATEEN_REPLACE));
}

static void reduce(const double *leaves, double *roots) {
    TRY(sateen_forest_reduce(forest, SATEEN_F64, forest_width, leaves, roots, SATEEN_SUM));
}

static void split_broadcast(const double *roots, double *leaves) {
    sateen_exchange exchange;
    TRY(sateen_forest_start_broadcast(forest, SATEEN_F64, forest_width, roots, leaves, SATEEN_REPLACE, &exchange));
    TRY(sateen_forest_wait(forest, exchange));
}

static void split_reduce(const double *leaves, double *roots) {
    sateen_exchange exchange;
    TRY(sateen_forest_start_reduce(forest, SATEEN_F64, forest_width, leaves, roots, SATEEN_SUM, &exchange));
    TRY(sateen_forest_wait(forest, exchange));
}

static void team_broadcast(double *data, size_t count, int root) {
    TRY(sateen_broadcast(world, data, count * sizeof *data, root));
}

static void sum(double *data, size_t count) { TRY(sateen_all_reduce(world, data, count, SATEEN_F64, SATEEN_SUM)); }

static void all_gather(const double *mine, size_t count, double *all) {
    TRY(sateen_all_gather(world, mine, count * sizeof *mine, all));
}

static size_t move_particles(const particle *particles, size_t count, const int *owners, particle *received) {
    void *room = received;
    size_t capacity = 2 * count, arrived;
    TRY(sateen_sparse_exchange(world, particles, count, sizeof *particles, owners, &room, &capacity, &arrived));
    return arrived;
}

const library_calls library = {
    .type_create = type_create, .type_free = type_free, .pack = pack, .unpack = unpack,
    .window_open = window_open, .window_close = window_close,
    .put = put, .get = get, .add = add, .fetch_add = fetch_add,
    .start_put = start_put, .start_add = start_add, .flush = flush,
    .forest_open = forest_open, .forest_close = forest_close, .broadcast = broadcast, .reduce = reduce,
    .split_broadcast = split_broadcast, .split_reduce = split_reduce,
    .team_broadcast = team_broadcast, .sum = sum, .all_gather = all_gather, .move_particles = move_particles,
};
