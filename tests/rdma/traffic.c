// traffic WORDS FILE: each rank puts that many words to the next and checks those that it gets, over
// and over, until FILE exists at rank 0. Every rank prints how it ended: with right data, or with an
// error that names a peer. Any other ending is a failure.
#include <unistd.h>

#include "../c/check.h"

static int rank, next, previous;

static int names(int peer) {
    char name[32];
    snprintf(name, sizeof name, "rank %d", peer);
    return strstr(sateen_last_error(), name) != NULL;
}

static void unless_cut_off(int status) {
    if (status == SATEEN_SUCCESS) return;
    // A rank that has lost data leaves the job, and its own error then blames the fabric.
    CHECK(status == SATEEN_ERROR_PEER_FAILED || status == SATEEN_ERROR_FABRIC);
    CHECK(names(next) || names(previous));
    printf("rank %d ended with a named error: %s\n", rank, sateen_last_error());
    exit(0);
}

static uint64_t word(uint64_t round, int from, size_t index) {
    return round << 40 | (uint64_t)from << 32 | index;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    setvbuf(stdout, NULL, _IOLBF, 0);

    sateen_team *world;
    OK(sateen_init(&world));
    rank = sateen_team_rank(world);
    int size = sateen_team_size(world);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    size_t words = strtoul(argv[1], NULL, 10);
    sateen_type *all = row(words, SATEEN_U64);
    uint64_t *sent = malloc(words * sizeof *sent), *piece, round = 0;
    sateen_window *window;
    CHECK(sent);
    OK(sateen_window_allocate(world, words * sizeof *piece, 0, (void **)&piece, &window));

    for (int over = 0; !over;) {
        round++;
        for (size_t index = 0; index < words; index++) sent[index] = word(round, rank, index);
        unless_cut_off(sateen_put(window, sent, all, next, 0, all));
        unless_cut_off(sateen_flush(window, next));
        unless_cut_off(sateen_barrier(world));
        for (size_t index = 0; index < words; index++) CHECK(piece[index] == word(round, previous, index));
        if (round == 3 && rank == 0) puts("under way");
        over = rank == 0 && access(argv[2], F_OK) == 0;
        unless_cut_off(sateen_all_reduce(world, &over, 1, SATEEN_I32, SATEEN_MAX));
    }

    unless_cut_off(sateen_window_free(window));
    unless_cut_off(sateen_finalize(world));
    printf("rank %d ended with right data after %llu rounds\n", rank, (unsigned long long)round);
    sateen_type_free(all);
    free(sent);
    return 0;
}
