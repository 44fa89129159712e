#include "suite.h"

sateen_team *world;
int rank, size, next, previous, packed, fabric;
sateen_window *window;
int32_t *w;

void fresh_window(size_t bytes, uint64_t flags) {
    void *base;
    if (window) OK(sateen_window_free(window));
    OK(sateen_window_allocate(world, bytes, flags, &base, &window));
    w = base;
}

void settle(void) {
    OK(sateen_flush_all(window));
    OK(sateen_barrier(world));
}

uint64_t counted(sateen_counter counter) {
    uint64_t value;
    OK(sateen_read_counter(world, counter, &value));
    return value;
}

int main(void) {
    OK(sateen_init(&world));
    rank = sateen_team_rank(world), size = sateen_team_size(world);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    packed = getenv("SATEEN_PATH") != NULL, fabric = getenv("SATEEN_SHARED_MEMORY") != NULL;

    const char *provider = "unset";
    OK(sateen_provider(world, &provider));
    if (size > 1) CHECK(fabric ? provider && strstr(provider, getenv("SATEEN_PROVIDER")) : !provider);

    test_teams();
    test_windows();
    test_transfers();
    test_short_calls();
    test_atomics();
    test_nonblocking();
    test_synchronisation();
    test_field_cases();
    test_refusals();

    sateen_team *outliving;
    OK(sateen_team_split(world, 0, 0, &outliving));
    OK(sateen_finalize(world));
    FAILS(sateen_barrier(outliving), CLOSED, "sateen_barrier");
    OK(sateen_team_free(outliving));
    printf("rank %d of %d passed\n", rank, size);
    return 0;
}
