// What programs do beside calling the library: habits HABIT
#define _GNU_SOURCE
#include <mpp/shmem.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static char huge[1 << 30];
static long word, initialised = 42;
static volatile long ticks, ends, flag;

static void *tick(void *count) {
    for (; !ends; ++*(long *)count) ticks++;
    return NULL;
}

static void forks(void) {
    long *block = shmem_calloc(1, sizeof *block);
    int status, go[2];
    *block = huge[1 << 29] = 1;
    CHECK(!pipe(go));
    if (!fork()) {
        char byte;
        const int sees_old_values = read(go[0], &byte, 1) == 1 && *block == 1 && initialised == 42 && huge[1 << 29] == 1;
        *block = initialised = -1;
        shmem_free(block), shmem_finalize();
        exit(!sees_old_values);
    }
    *block = initialised = 2;
    CHECK(write(go[1], "", 1) == 1 && wait(&status) > 0 && status == 0 && system("exit 0") == 0);
    shmem_barrier_all();
    CHECK(shmem_long_g(block, next) == 2 && shmem_long_g(&initialised, next) == 2);
}

// PE 1 makes no call until PE 0 has finished with it.
static void computes(long *place) {
    if (me == 1) while (!flag) {}
    if (me == 0) {
        CHECK(shmem_long_atomic_fetch_add(place, 5, 1) == 0 && shmem_long_g(place, 1) == 5);
        shmem_long_p((long *)&flag, 1, 1);
    }
    shmem_barrier_all(), flag = 0, shmem_barrier_all();
}

static void stopped(void) {
    long *first = shmem_calloc(8, 1), *far = shmem_calloc(5 << 20, 1), got[2];
    *first = getpid(), far[1 << 19] = 7;
    shmem_barrier_all();
    if (me != 0) return;
    const pid_t peer = (pid_t)shmem_long_g(first, 1);
    kill(peer, SIGSTOP), usleep(200000);
    shmem_long_get(got, first, 1, 1), shmem_long_get(got + 1, far + (1 << 19), 1, 1);
    kill(peer, SIGCONT);
    CHECK(got[0] == peer && got[1] == 7);
}

int main(int argc, char **argv) {
    const char *habit = argc > 1 ? argv[1] : "";
    pthread_t thread;
    long count = 0;
#define IS(name) (!strcmp(habit, name))
    if (IS("threads") && !pthread_create(&thread, NULL, tick, &count)) while (!ticks) {}
    if (IS("unfinalised")) atexit(shmem_finalize);
    if (IS("start_pes")) start_pes(0);
    else shmem_init();
    if (IS("threads")) ends = 1, pthread_join(thread, NULL);
    CHECK(ticks == count && shmem_long_g(&initialised, next) == 42);
    if (IS("mapped")) CHECK(*(long *)shmem_ptr(&initialised, next) == 42);
    shmem_barrier_all();

    if (IS("threads") || IS("forks")) forks();
    if (IS("threads") || IS("computes")) computes(&word), computes(shmem_calloc(1, 8));
    if (IS("stopped")) stopped();
    if (IS("mapped")) {
        struct rusage usage;
        char *block = shmem_calloc(1, 1 << 30);
        shmem_char_p(block + (1 << 29), 1, next);
        CHECK(!getrusage(RUSAGE_SELF, &usage) && usage.ru_maxrss < 100 << 10);
    }
    if (IS("small")) CHECK(shmem_malloc(3 << 20) && !shmem_malloc(3 << 20));
    if (IS("exit")) {
        printf("PE %d was here\n", me);
        shmem_barrier_all();
        if (me == 1) shmem_global_exit(atoi(argv[2]));
        for (;;) ticks++;
    }
    // The last PE is still at work when the others leave.
    if (IS("start_pes") || IS("unfinalised")) {
        if (me == pes - 1) usleep(100000), count = shmem_long_g(&initialised, 0);
        if (count == 42) puts("passed");
        return 0;
    }
    shmem_finalize();
    if (me == 0) puts("passed");
    return word = 0;
}
