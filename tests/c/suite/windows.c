#include <pthread.h>

#include "suite.h"

static void pieces_have_sizes_and_pointers(void) {
    size_t bytes;
    void *direct;
    fresh_window(8 * (size_t)(rank + 1), SATEEN_WINDOW_RELAXED_ORDER);
    HOLDS(w, 0, 0);
    OK(sateen_window_size(window, next, &bytes));
    CHECK(bytes == 8 * (size_t)(next + 1));
    OK(sateen_window_direct_pointer(window, rank, &direct));
    CHECK(direct == w);
    w[1] = 100 + rank;
    OK(sateen_barrier(world));
    OK(sateen_window_direct_pointer(window, next, &direct));
    CHECK(fabric && next != rank ? !direct : direct && ((int32_t *)direct)[1] == 100 + next);
    FAILS(sateen_window_size(window, size, &bytes), RANK, "no rank");
    FAILS(sateen_window_direct_pointer(window, -1, &direct), RANK, "no rank -1");
}

static void a_window_covers_the_callers_memory(void) {
    int32_t own[3] = {7, 8, 9};
    sateen_window *over;
    sateen_type *two = row(2, SATEEN_I32), *ends = vector(2, 1, 2);
    OK(sateen_window_create(world, own, sizeof own, 0, &over));
    OK(sateen_accumulate(over, INTS(rank, 10), two, next, 0, ends, SATEEN_SUM));
    OK(sateen_window_free(over));
    HOLDS(own, 7 + previous, 8, 19);
    OK(sateen_window_create(world, NULL, 0, 0, &over));
    OK(sateen_window_free(over));
    FREE(two, ends);
}

static void regions_come_and_go(void) {
    uint64_t own[2] = {0, 40}, two = 2, seen = 0, wanted = 42;
    sateen_region *region;
    sateen_region_handle names[4];
    sateen_window *opened;
    int owner, holds;
    OK(sateen_region_attach(world, own, sizeof own, &names[rank], &region));
    OK(sateen_region_test_until(region, 8, SATEEN_U64, SATEEN_EQUAL, &wanted, &seen, &holds));
    CHECK(!holds && seen == 0);
    OK(sateen_all_gather(world, &names[rank], sizeof *names, names));
    OK(sateen_region_owner(&names[next], &owner));
    CHECK(owner == next);
    OK(sateen_window_open(world, &names[next], &opened));
    OK(sateen_fetch_op(opened, &two, &seen, SATEEN_U64, next, 8, SATEEN_SUM));
    CHECK(seen == 40);
    OK(sateen_region_wait_until(region, 8, SATEEN_U64, SATEEN_GREATER, &seen, &seen));
    CHECK(seen == 42);
    FAILS(sateen_lock(opened, next, SATEEN_LOCK_SHARED), UNSUPPORTED, "no lock");
    FAILS(sateen_fetch(opened, &seen, SATEEN_U64, next, 16), BOUNDS, "outside");
    OK(sateen_barrier(world));
    OK(sateen_region_detach(region));
    OK(sateen_barrier(world));
    FAILS(sateen_fetch(opened, &seen, SATEEN_U64, next, 8), CLOSED, "sateen_fetch");
    CHECK(seen == 42);
    OK(sateen_window_free(opened));

    memset(names, 0x5a, sizeof *names);
    FAILS(sateen_window_open(world, names, &opened), ARGUMENT, "not the handle of a region");
    FAILS(sateen_region_owner(names, &owner), ARGUMENT, "not the name of a region");
    NULL_REFUSED(sateen_window_open(world, NULL, &opened), "name");
    NULL_REFUSED(sateen_region_attach(world, NULL, 8, names, &region), "base");
    NULL_REFUSED(sateen_region_detach(NULL), "region");
}

enum { THREADS = 4, ROUNDS = 25 };

static void *count_on_own_context(void *unused) {
    sateen_context *context;
    sateen_window *handle;
    sateen_type *one = row(1, SATEEN_I32);
    static const int32_t step = 1;
    OK(sateen_context_create(world, &context));
    OK(sateen_window_on(window, context, &handle));
    for (int i = 0; i < ROUNDS; i++)
        OK(sateen_start_accumulate(handle, &step, one, 0, 0, one, SATEEN_SUM, NULL));
    OK(sateen_context_flush_local(context));
    OK(sateen_context_fence(context));
    OK(sateen_context_flush(context));
    OK(sateen_context_free(context));
    // The handle outlives its context's, and freeing it completes this.
    OK(sateen_start_accumulate(handle, &step, one, 0, 0, one, SATEEN_SUM, NULL));
    OK(sateen_window_free(handle));
    sateen_type_free(one);
    return unused;
}

static void threads_lose_no_update(void) {
    pthread_t threads[THREADS];
    fresh_window(4, 0);
    for (int t = 0; t < THREADS; t++)
        CHECK(!pthread_create(&threads[t], NULL, count_on_own_context, NULL));
    for (int t = 0; t < THREADS; t++) CHECK(!pthread_join(threads[t], NULL));
    OK(sateen_barrier(world));
    HOLDS(w, rank ? 0 : size * THREADS * (ROUNDS + 1));
}

static void a_freed_window_refuses_its_other_handles(void) {
    sateen_context *context;
    sateen_window *handle;
    int32_t value = 5;
    fresh_window(4, 0);
    OK(sateen_context_default(world, &context));
    OK(sateen_window_on(window, context, &handle));
    OK(sateen_iput(handle, &value, 1, next, 0, 1, 1, SATEEN_I32));
    OK(sateen_context_free(context));
    OK(sateen_barrier(world));
    HOLDS(w, 5);
    fresh_window(4, 0);
    FAILS(sateen_fetch(handle, &value, SATEEN_I32, next, 0), CLOSED, "has been freed");
    FAILS(sateen_wait_until(handle, 0, SATEEN_I32, SATEEN_EQUAL, &value, NULL), CLOSED, "freed");
    OK(sateen_window_free(handle));
    NULL_REFUSED(sateen_window_on(window, NULL, &handle), "context");
    NULL_REFUSED(sateen_context_create(world, NULL), "out");
    NULL_REFUSED(sateen_context_free(NULL), "context");
}

// The last rank alone makes each mistake.
static void one_bad_argument_makes_no_window(void) {
    int errs = rank == size - 1;
    const uint64_t two = SATEEN_WINDOW_ATOMICITY_LOCKS | SATEEN_WINDOW_ATOMICITY_WORDS;
    void *base = &errs;
    sateen_window *out = NULL;
    FAILS(sateen_window_allocate(world, 8, errs ? 1ull << 40 : 0, &base, &out), ARGUMENT,
          "is not a set of window flags");
    // No power of two passes for flags, as it would with a size in their place.
    for (int bit = 0; bit < 31; bit++)
        FAILS(sateen_window_allocate(world, 0, 1u << bit, &base, &out), ARGUMENT, "swapped");
    FAILS(sateen_window_allocate(world, 8, SATEEN_HALO_BOX, &base, &out), ARGUMENT, "It is a set of halo flags");
    FAILS(sateen_window_allocate(world, 8, errs ? two : 0, &base, &out), ARGUMENT, "several");
    NULL_REFUSED(sateen_window_allocate(world, 8, 0, errs ? NULL : &base, &out), "base");
    NULL_REFUSED(sateen_window_allocate(world, 8, 0, &base, errs ? NULL : &out), "out");
    NULL_REFUSED(sateen_window_create(world, errs ? NULL : &errs, 4, 0, &out), "base");
    FAILS(sateen_window_allocate(world, errs ? SIZE_MAX : 8, 0, &base, &out), ARGUMENT, "exceed");
    FAILS(sateen_window_allocate(world, errs ? 1ull << 50 : 8, 0, &base, &out), SYSTEM, "sparse");
    if (size > 1)
        FAILS(sateen_window_allocate(world, 8, errs ? SATEEN_WINDOW_SPARSE : 0, &base, &out),
              MISMATCH, "same options");
    NULL_REFUSED(sateen_window_allocate(NULL, 8, 0, &base, &out), "team");
    NULL_REFUSED(sateen_window_free(NULL), "window");
    CHECK(base == &errs && out == NULL);
}

void test_windows(void) {
    one_bad_argument_makes_no_window();
    pieces_have_sizes_and_pointers();
    a_window_covers_the_callers_memory();
    regions_come_and_go();
    threads_lose_no_update();
    a_freed_window_refuses_its_other_handles();
}
