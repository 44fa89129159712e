// Starting a job. With arguments, sateen_init must fail with that status and text.
#define _POSIX_C_SOURCE 200112L
#include "check.h"

static int gather_alone(const void *mine, size_t bytes, void *all, void *calls) {
    ++*(int *)calls;
    memcpy(all, mine, bytes);
    return 0;
}

static int gather_nothing(const void *mine, size_t bytes, void *all, void *user) {
    (void)mine, (void)bytes, (void)all, (void)user;
    return 42;
}

int main(int count, char **arguments) {
    sateen_team *world = NULL;
    int calls = 0;
    if (count == 3) {
        CHECK(sateen_init(&world) == atoi(arguments[1]) && !world);
        CHECK(strstr(sateen_last_error(), arguments[2]));
        return 0;
    }
    NULL_REFUSED(sateen_init_all_gather(0, 1, NULL, NULL, &world), "all_gather");
    NULL_REFUSED(sateen_init_all_gather(0, 1, gather_alone, &calls, NULL), "world");
    FAILS(sateen_init_all_gather(0, -1, gather_alone, &calls, &world), ARGUMENT, "-1 ranks");
    FAILS(sateen_init_all_gather(1, 1, gather_alone, &calls, &world), RANK, "no rank 1");
    FAILS(sateen_init_all_gather(0, 2, gather_nothing, NULL, &world), LAUNCHER, "returned 42");
    CHECK(!world && !calls);
    OK(sateen_init_all_gather(0, 1, gather_alone, &calls, &world));
    CHECK(calls > 0 && sateen_team_rank(world) == 0 && sateen_team_size(world) == 1);
    OK(sateen_barrier(world));
    OK(sateen_finalize(world));

    // A bad variable means nothing to a job that has settings of its own.
    const char *names[] = {"progress", "SATEEN_PROVDER"}, *values[] = {"manual", "tcp"};
    CHECK(setenv("SATEEN_PROGRESS", "sideways", 1) == 0);
    FAILS(sateen_init_all_gather(0, 1, gather_alone, &calls, &world), SETTING, "sideways");
    FAILS(sateen_init_with_settings(2, names, values, 0, 1, gather_alone, &calls, &world), SETTING, "PROVDER");
    OK(sateen_init_with_settings(1, names, values, 0, 0, NULL, NULL, &world));
    OK(sateen_finalize(world));
    return 0;
}
