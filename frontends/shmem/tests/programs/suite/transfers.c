#include "suite.h"

#define TYPED(N, T) \
    static void transfers##N(shmem_ctx_t ctx) { \
        T *a = room, own[12], got[12] = {0}; \
        uint64_t *signal = (uint64_t *)room + 512; \
        FOR(i, 12) own[i] = (T)(20 * me + i + 1); \
        clear_room(); \
        shmem##N##_p(a, own[0], next); \
        shmem_ctx##N##_put(ctx, a + 1, own + 1, 2, next); \
        shmem_put_nbi(a + 3, own + 3, 1, next); \
        shmem_iput(ctx, a + 4, own + 4, 2, 2, 2, next); \
        shmem##N##_ibput(a + 8, own + 8, 2, 2, 2, 1, next); \
        shmem##N##_put(NULL, NULL, 0, next); \
        shmem_ctx_quiet(ctx), shmem_fence(); \
        shmem##N##_put_signal(a + 10, own + 10, 1, signal, 5, SHMEM_SIGNAL_SET, next); \
        shmem_fence(); \
        shmem_put_signal_nbi(a + 11, own + 11, 1, signal, 2, SHMEM_SIGNAL_ADD, next); \
        CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_GT, 5) == 7 && shmem_signal_fetch(signal) == 7); \
        FOR(i, 12) CHECK(a[i] == (T)(i == 5 || i == 7 ? 0 : 20 * last + i + 1)); \
        shmem_barrier_all(); \
        got[0] = shmem_g(ctx, a, next); \
        shmem##N##_get(got + 1, a + 1, 2, next); \
        shmem_get_nbi(ctx, got + 3, a + 3, 1, next); \
        shmem##N##_iget(got + 4, a + 4, 2, 2, 2, next); \
        shmem_ibget(got + 8, a + 8, 2, 2, 2, 2, next); \
        shmem_ctx_pe_quiet(ctx, (int[]){next}, 1); \
        FOR(i, 12) CHECK(got[i] == (i == 5 || i == 7 ? 0 : own[i])); \
    }
REAL_TYPES(TYPED)

#define SIZED(bits) \
    clear_room(); \
    shmem_put##bits(room, own, 2, next), shmem_iput##bits((char *)room + 64, own, 2, 1, 2, next), shmem_barrier_all(); \
    shmem_iget##bits(got, (char *)room + 64, 1, 2, 2, next), shmem_get##bits##_nbi(got + 64, room, 3, next), shmem_quiet(); \
    CHECK(!memcmp(got, own, bits / 4) && !memcmp(got + 64, own, bits / 4) && !got[64 + bits / 4]);

void transfers(void) {
    static const int constants[] = {3, 1, 4};
    static uint64_t flag;
    static int rounds;
    unsigned char *own = malloc(ROOM), *got = malloc(ROOM);
    shmem_ctx_t ctx;
    CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0);
#define RUN(N, T) transfers##N(ctx);
    REAL_TYPES(RUN)
    shmem_ctx_destroy(ctx);

    FOR(i, ROOM) own[i] = (unsigned char)(i % 251 + me + 1);
    SIZED(8) SIZED(16) SIZED(32) SIZED(64) SIZED(128)
    // The signal is static, wherever the data lie.
    shmem_barrier_all();
    shmem_putmem_signal(room, own, ROOM, &flag, 1, SHMEM_SIGNAL_ADD, next);
    shmem_uint64_wait_until(&flag, SHMEM_CMP_EQ, (uint64_t)++rounds);
    FOR(i, ROOM) CHECK(((unsigned char *)room)[i] == (unsigned char)(i % 251 + last + 1));
    shmem_barrier_all();
    shmem_getmem(got, room, ROOM, next);
    CHECK(!memcmp(got, own, ROOM) && shmem_int_g(&constants[2], next) == 4);
    shmem_iget8(got, (char *)room + 2, 1, -1, 3, next);
    CHECK(got[0] == own[2] && got[2] == own[0]);
    free(own), free(got);
}
