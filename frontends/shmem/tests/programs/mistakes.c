// PE 1 makes the mistake that the argument names.
#include <unistd.h>

#include "check.h"

int main(int argc, char **argv) {
    static long word, sync[SHMEM_SYNC_SIZE];
    long local = 0;
#define IS(name) (argc > 1 && !strcmp(argv[1], name))
    if (IS("early")) shmem_quiet();
    shmem_init();
    char *block = shmem_malloc(64);
    if (me == 1) {
        if (IS("stack")) shmem_long_p(&local, 1, 0);
        if (IS("past")) shmem_getmem(&local, block, 1 << 20, 0);
        if (IS("pe")) shmem_long_atomic_inc(&word, 2);
        if (IS("count")) shmem_long_put(&word, &local, (size_t)-1, 0);
        if (IS("null")) shmem_long_get(NULL, &word, 1, 0);
        if (IS("askew")) shmem_int_atomic_set((int *)(block + 1), 1, 0);
        if (IS("cmp")) shmem_long_wait_until(&word, 99, 1);
        if (IS("ctx")) shmem_ctx_long_p(SHMEM_CTX_INVALID, &word, 1, 0);
        if (IS("free")) shmem_free(block + 8);
        if (IS("sizes")) shmem_realloc(block, 8);
        if (IS("set")) shmem_barrier(0, 0, 1, sync);
        if (IS("dead")) _exit(0);
    }
    if (me == 0 && IS("sizes")) shmem_realloc(block, 16);
    shmem_long_wait_until(&word, SHMEM_CMP_EQ, 7);
    puts("survived");
    return 0;
}
