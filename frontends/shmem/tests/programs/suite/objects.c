// The heap, teams, contexts and layouts.
#include "suite.h"

void heap(void) {
    CHECK(!shmem_malloc(0) && !shmem_calloc(0, 8) && !shmem_calloc(SIZE_MAX, 2) && !shmem_align(24, 8));
    int *a = shmem_malloc(400), *fence = shmalloc(4 + 100 * (size_t)me), *aligned = shmem_align(1 << 20, 4), local;
    CHECK((uintptr_t)aligned % (1 << 20) == 0 && shmem_addr_accessible(a, next) && !shmem_addr_accessible(&local, next));
    FOR(i, 100) shmem_int_p(a + i, i, next);
    a = shmem_realloc(a, 9 << 20);
    shmem_int_p(a + (2 << 20), 5, next), shmem_int_p(aligned, 6, next), shmem_barrier_all();
    CHECK(a[99] == 99 && a[2 << 20] == 5 && *aligned == 6 && shrealloc(a, 400) == a);
    shmem_free(a), shfree(fence), shmem_free(NULL);
    a = shmem_calloc(10 << 20, 1);
    FOR(i, (2 << 20) + 1000) if (a[i]) CHECK(!a[i]);

    const int near = shmem_team_translate_pe(SHMEM_TEAM_WORLD, next, SHMEM_TEAM_SHARED), *there = shmem_ptr(aligned, next);
    CHECK(shmem_ptr(a, me) == a && !shmem_ptr(&local, me) && (near < 0 ? !there : *there == 6));
    CHECK(shmem_team_ptr(SHMEM_TEAM_SHARED, aligned, near) == there && !shmem_realloc(a, 0));
    shmem_free(shmem_malloc_with_hints(8, SHMEM_MALLOC_ATOMICS_REMOTE)), shmem_free(shmemalign(64, 8));
}

void teams(void) {
    static int word, sum;
    shmem_team_t reversed, evens, row, column, owner;
    shmem_team_config_t config = {3};
    shmem_ctx_t ctx, many[100];
    CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, -1, pes, &config, SHMEM_TEAM_NUM_CONTEXTS, &reversed));
    config.num_contexts = 0;
    CHECK(shmem_team_my_pe(reversed) == pes - 1 - me && !shmem_team_get_config(reversed, SHMEM_TEAM_NUM_CONTEXTS, &config) && config.num_contexts == 3);
    CHECK(shmem_team_split_strided(reversed, 0, 2, pes + 1, NULL, 0, &evens) && evens == SHMEM_TEAM_INVALID);
    CHECK(!shmem_team_split_strided(reversed, 0, 2, (pes + 1) / 2, NULL, 0, &evens));
    if ((pes - 1 - me) % 2) CHECK(shmem_team_n_pes(evens) == -1 && shmem_team_create_ctx(evens, 0, &ctx) && ctx == SHMEM_CTX_INVALID);
    else CHECK(shmem_team_translate_pe(evens, 0, SHMEM_TEAM_WORLD) == pes - 1);

    CHECK(!shmem_team_create_ctx(reversed, 0, &ctx) && !shmem_ctx_get_team(ctx, &owner) && owner == reversed);
    shmem_ctx_session_start(ctx, SHMEM_CTX_SESSION_BATCH, NULL, 0), shmem_ctx_int_p(ctx, &word, me + 1, me), shmem_ctx_session_stop(ctx);
    shmem_ctx_fence(ctx), shmem_team_destroy(reversed), shmem_team_destroy(evens), shmem_ctx_quiet(SHMEM_CTX_INVALID);
    CHECK(word == pes - me && shmem_ctx_get_team(SHMEM_CTX_INVALID, &owner) && owner == SHMEM_TEAM_INVALID);

    CHECK(!shmem_team_split_2d(SHMEM_TEAM_WORLD, 3, NULL, 0, &row, NULL, 0, &column));
    CHECK(shmem_team_my_pe(row) == me % 3 && shmem_team_my_pe(column) == me / 3);
    word = 1;
    CHECK(!shmem_int_sum_reduce(column, &sum, &word, 1) && sum == 1 + (pes == 4 && me % 3 == 0));
    shmem_barrier_all();
    FOR(i, 100) CHECK(!shmem_ctx_create(0, &many[i]));
    shmem_ctx_int_atomic_inc(many[0], &word, next), shmem_ctx_int_atomic_inc(many[99], &word, next);
    FOR(i, 100) shmem_ctx_destroy(many[i]);
    shmem_sync_all();
    CHECK(word == 3);
}

void extensions(void) {
    double *a = room, own[] = {1, 2, 3, 4}, got[4];
    shmemx_layout_t box = shmemx_layout_subarray(SHMEMX_DOUBLE, 2, (size_t[]){4, 4}, (size_t[]){2, 2}, (size_t[]){1, 1});
    shmemx_layout_t list = shmemx_layout_indexed(SHMEMX_DOUBLE, 4, NULL, (ptrdiff_t[]){-1, 4, -1, 2});
    shmemx_layout_t backwards = shmemx_layout_strided(SHMEMX_DOUBLE, 1, 1, (size_t[]){4}, (ptrdiff_t[]){-1});
    clear_room();
    shmemx_put_nbi(SHMEM_CTX_DEFAULT, a, box, own + 3, backwards, next), shmem_barrier_all();
    FOR(pe, pes) shmemx_accumulate(SHMEM_CTX_DEFAULT, a + 1, list, own, NULL, SHMEMX_SUM, pe);
    shmem_barrier_all();
    shmemx_get(SHMEM_CTX_DEFAULT, got, NULL, a, box, next);
    CHECK(a[0] == 4 * pes && a[3] == 4 * pes && got[0] == 4 + 2 * pes && got[1] == 3 && got[3] == 1 && a[7] == 0);
    shmemx_layout_destroy(box), shmemx_layout_destroy(list), shmemx_layout_destroy(backwards);
}
