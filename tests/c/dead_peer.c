// Rank 1 ends without a word, and rank 0 is told who is missing.
#include "check.h"

int main(void) {
    sateen_team *world;
    sateen_window *window;
    int32_t word = 0, value = 7;
    OK(sateen_init(&world));
    OK(sateen_window_create(world, &word, sizeof word, 0, &window));
    OK(sateen_barrier(world));
    if (sateen_team_rank(world) == 1) _Exit(3);

    FAILS(sateen_wait_until(window, 0, SATEEN_I32, SATEEN_EQUAL, &value, NULL), PEER_FAILED, "rank 1");
    CHECK(sateen_last_error_peer() == 1);
    FAILS(sateen_barrier(world), PEER_FAILED, "rank 1");

    // The start or the wait reports it, and no request is left.
    sateen_request *request = NULL;
    sateen_type *one = row(1, SATEEN_I32);
    int status = sateen_start_get(window, &value, one, 1, 0, one, &request);
    FAILS(status ? status : sateen_request_wait(&request), PEER_FAILED, "rank 1");
    CHECK(!request && value == 7 && sateen_last_error_peer() == 1);
    FAILS(sateen_flush(window, 2), RANK, "no rank 2");
    CHECK(sateen_last_error_peer() == -1);
    sateen_type_free(one);
    FAILS(sateen_window_free(window), PEER_FAILED, "rank 1");
    FAILS(sateen_finalize(world), PEER_FAILED, "rank 1");
    puts("survived");
    return 0;
}
