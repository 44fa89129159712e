#include "suite.h"

static void collectives_reach_everyone(void) {
    int32_t word[2] = {rank, -rank}, all[4] = {0}, sums[2] = {rank + 1, 1};
    OK(sateen_broadcast(world, word, sizeof word, size - 1));
    HOLDS(word, size - 1, 1 - size);
    all[rank] = 10 * rank + 1;
    OK(sateen_all_gather(world, &all[rank], sizeof *all, all));
    for (int r = 0; r < size; r++) CHECK(all[r] == 10 * r + 1);
    OK(sateen_all_reduce(world, sums, 2, SATEEN_I32, SATEEN_SUM));
    HOLDS(sums, size * (size + 1) / 2, size);
    static const int32_t read_only[2] = {4, 2};
    OK(sateen_broadcast(world, rank ? word : (void *)read_only, sizeof word, 0));
    if (rank) HOLDS(word, 4, 2);
    OK(sateen_broadcast(world, NULL, 0, 0));
    OK(sateen_all_gather(world, NULL, 0, NULL));
    OK(sateen_all_reduce(world, NULL, 0, SATEEN_F64, SATEEN_MAX));
}

static void splits_make_working_teams(void) {
    sateen_team *team;
    int first, alike = (size + 1 - rank % 2) / 2;
    OK(sateen_team_split(world, rank % 2, -rank, &team));
    CHECK(sateen_team_size(team) == alike && sateen_team_rank(team) == alike - 1 - rank / 2);
    OK(sateen_team_world_rank(team, 0, &first));
    CHECK(first == rank % 2 + 2 * (alike - 1));
    FAILS(sateen_finalize(team), ARGUMENT, "not the one that sateen_init gave");

    // A window outlives the handle of its team.
    sateen_window *counter;
    void *base;
    int32_t one = 1, before;
    OK(sateen_window_allocate(team, 4, 0, &base, &counter));
    OK(sateen_fetch_op(counter, &one, &before, SATEEN_I32, 0, 0, SATEEN_SUM));
    OK(sateen_barrier(team));
    OK(sateen_team_free(team));
    OK(sateen_fetch(counter, &before, SATEEN_I32, 0, 0));
    CHECK(before == alike);
    OK(sateen_window_free(counter));

    OK(sateen_team_split(world, rank ? 5 : SATEEN_NO_COLOUR, 0, &team));
    CHECK(rank ? sateen_team_rank(team) == rank - 1 : !team);
    if (team) OK(sateen_team_free(team));
}

static void the_last_two_ranks_make_a_team_alone(void) {
    const int members[] = {size - 1, size - 2};
    sateen_team *pair;
    int32_t word = rank;
    int place;
    if (size < 2 || rank < size - 2) return;
    FAILS(sateen_team_from_ranks(world, 1, (int[]){-1}, 0, &pair), RANK, "no rank -1");
    NULL_REFUSED(sateen_team_from_ranks(world, 2, members, 0, rank % 2 ? NULL : &pair), "out");
    OK(sateen_team_from_ranks(world, 2, members, 0, &pair));
    OK(sateen_broadcast(pair, &word, sizeof word, 0));
    CHECK(word == size - 1);
    OK(sateen_team_rank_of(pair, size - 2, &place));
    CHECK(place == 1);
    OK(sateen_team_rank_of(pair, size, &place));
    CHECK(place == -1);
    OK(sateen_team_free(pair));
}

static void the_hierarchy_has_leaders(void) {
    const sateen_level levels[] = {SATEEN_LEVEL_HOST, SATEEN_LEVEL_NUMA_NODE};
    for (size_t i = 0; i < COUNT(levels); i++) {
        sateen_team *near, *leaders;
        OK(sateen_team_split_by(world, levels[i], &near));
        OK(sateen_team_leaders(world, levels[i], &leaders));
        CHECK(levels[i] != SATEEN_LEVEL_HOST || sateen_team_size(near) == size);
        CHECK((leaders != NULL) == (sateen_team_rank(near) == 0));
        if (leaders) {
            int32_t members = sateen_team_size(near);
            OK(sateen_all_reduce(leaders, &members, 1, SATEEN_I32, SATEEN_SUM));
            CHECK(members == size);
            OK(sateen_team_free(leaders));
        }
        OK(sateen_team_free(near));
    }
}

static void raise_flag(void *window) {
    int32_t one = 1, before;
    OK(sateen_swap(window, &one, &before, SATEEN_I32, rank, 0));
}

// Only the hook can end the wait.
static void a_wait_calls_the_idle_hook(void) {
    sateen_window *flag;
    void *base;
    OK(sateen_window_allocate(world, 4, 0, &base, &flag));
    FAILS(sateen_set_idle_hook(world, 0, raise_flag, flag), ARGUMENT, "SATEEN_IDLE_");
    OK(sateen_set_idle_hook(world, SATEEN_IDLE_CALLER, raise_flag, flag));
    OK(sateen_wait_until(flag, 0, SATEEN_I32, SATEEN_EQUAL, &(int32_t){1}, NULL));
    OK(sateen_set_idle_hook(world, 0, NULL, NULL));
    OK(sateen_window_free(flag));
}

// The last rank alone makes each mistake.
static void one_bad_argument_fails_everyone(void) {
    int errs = rank == size - 1;
    int32_t word = rank, all[4] = {-1, -1, -1, -1};
    sateen_team *team = world;
    NULL_REFUSED(sateen_broadcast(world, errs ? NULL : &word, 4, 0), "data");
    FAILS(sateen_broadcast(world, &word, 4, errs ? -1 : 0), RANK, "no rank -1");
    FAILS(sateen_broadcast(world, &word, 4, errs ? size : 0), RANK, "no rank");
    FAILS(sateen_all_reduce(world, &word, 1ull << 44, SATEEN_U8, SATEEN_SUM), ARGUMENT, "any memory");
    NULL_REFUSED(sateen_all_gather(world, errs ? NULL : &word, 4, all), "mine");
    NULL_REFUSED(sateen_all_gather(world, &word, 4, errs ? NULL : all), "all");
    FAILS(sateen_all_gather(world, &word, errs ? SIZE_MAX : 4, all), ARGUMENT, "any memory");
    FAILS(sateen_all_reduce(world, &word, 1, SATEEN_I32, errs ? 0 : SATEEN_SUM), ARGUMENT,
          "0 is not an operation");
    FAILS(sateen_all_reduce(world, &word, 1, SATEEN_SUM, SATEEN_I32), ARGUMENT,
          "is not a primitive; use SATEEN_F64 or the like. It is an operation, so two arguments may be swapped");
    FAILS(sateen_all_reduce(world, &word, SATEEN_I32, 1, SATEEN_SUM), ARGUMENT, "If it is a count");
    FAILS(sateen_team_split_by(world, SATEEN_LOCK_SHARED, &team), ARGUMENT, "It is a lock mode");
    FAILS(sateen_all_reduce(world, &word, errs ? SIZE_MAX : 1, SATEEN_I32, SATEEN_SUM), ARGUMENT,
          "overflow");
    FAILS(sateen_team_split(world, errs ? -2 : 0, 0, &team), ARGUMENT, "-2 is not a colour");
    NULL_REFUSED(sateen_team_split(world, 0, 0, errs ? NULL : &team), "out");
    FAILS(sateen_team_split_by(world, errs ? 9 : SATEEN_LEVEL_HOST, &team), ARGUMENT, "level");
    FAILS(sateen_team_leaders(world, errs ? 0 : SATEEN_LEVEL_HOST, &team), ARGUMENT, "level");
    if (size > 1) FAILS(sateen_broadcast(world, &word, errs ? 2 : 4, 0), MISMATCH, "2 bytes");
    CHECK(team == world && word == rank);
    HOLDS(all, -1, -1, -1, -1);

    CHECK(sateen_team_rank(NULL) == -1 && strstr(sateen_last_error(), "sateen_team_rank: `team`"));
    CHECK(sateen_team_size(NULL) == -1);
    FAILS(sateen_team_world_rank(world, size, &errs), RANK, "no rank");
    FAILS(sateen_team_free(world), ARGUMENT, "sateen_finalize");
    NULL_REFUSED(sateen_team_free(NULL), "team");
    NULL_REFUSED(sateen_finalize(NULL), "world");
}

void test_teams(void) {
    one_bad_argument_fails_everyone();
    collectives_reach_everyone();
    splits_make_working_teams();
    the_last_two_ranks_make_a_team_alone();
    the_hierarchy_has_leaders();
    a_wait_calls_the_idle_hook();
}
