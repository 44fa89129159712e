// Operations on a mapped window allocate nothing. The program replaces glibc's allocator to count.
#include "check.h"

static __thread volatile long allocations;

#ifdef __SANITIZE_ADDRESS__
// The sanitizer has replaced the allocator already, and reports each allocation here.
void __sanitizer_malloc_hook(const volatile void *start, size_t bytes) {
    (void)start, (void)bytes, allocations++;
}
#else
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *old, size_t bytes);

void *malloc(size_t bytes) { return allocations++, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return allocations++, __libc_calloc(count, bytes); }
void *realloc(void *old, size_t bytes) { return allocations++, __libc_realloc(old, bytes); }
#endif

static void operate(sateen_window *window, int rank, sateen_type *four, sateen_type *list) {
    const sateen_primitive p = SATEEN_I32;
    int32_t data[16] = {1, 2, 3, 4}, packed[4];
    sateen_request *request;
    OK(sateen_pack(data, list, packed, sizeof packed));
    OK(sateen_unpack(packed, sizeof packed, data, list));
    OK(sateen_put(window, data, four, rank, 0, list));
    OK(sateen_accumulate(window, data, list, rank, 0, four, SATEEN_SUM));
    OK(sateen_get(window, data, list, rank, 0, list));
    OK(sateen_fetch_op(window, data, packed, p, rank, 0, SATEEN_SUM));
    OK(sateen_start_get(window, data, four, rank, 0, list, &request));
    OK(sateen_request_wait(&request));
    OK(sateen_put(window, data, sateen_type_of(4, p), rank, 0, sateen_type_of(4, p)));
    OK(sateen_iput(window, data, 2, rank, 0, 3, 4, p));
    OK(sateen_put_strided(window, data, STEPS(4, 16), rank, 0, STEPS(8, 20), 2, 1, SIZES(2, 3), p));
    OK(sateen_put_iovec(window, data, STEPS(0, 20, 8), rank, 0, STEPS(40, 0, 12), 3, 3,
                        SIZES(1, 2, 1), p));
    OK(sateen_flush(window, rank));
}

int main(void) {
    sateen_team *world;
    sateen_window *window;
    void *base;
    OK(sateen_init(&world));
    OK(sateen_window_allocate(world, 64, 0, &base, &window));
    int next = (sateen_team_rank(world) + 1) % sateen_team_size(world);

    allocations = 0;
    sateen_type *four = row(4, SATEEN_I32);
    CHECK(allocations == 1);
    sateen_type *list = scattered(4, 1, STEPS(9, 0, 4, 5));
    operate(window, next, four, list);
    allocations = 0;
    for (int i = 0; i < 100; i++) operate(window, next, four, list);
    CHECK(allocations == 0);

    FREE(four, list);
    OK(sateen_window_free(window));
    OK(sateen_finalize(world));
    return 0;
}
