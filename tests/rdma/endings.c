// endings RANKS JOBS: forks the ranks, which start and end that many jobs in a row. A process joins a
// launcher only once, so they meet in shared memory.
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../c/check.h"

enum { MOST_RANKS = 16 };

static struct {
    pthread_barrier_t barrier;
    struct {
        int job;
        const char *call;
    } doing[MOST_RANKS];
    char gathered[1 << 16];
} *board;

static int rank, ranks;

static int all_gather(const void *mine, size_t bytes, void *all, void *user) {
    (void)user;
    CHECK(ranks * bytes <= sizeof board->gathered);
    memcpy(board->gathered + rank * bytes, mine, bytes);
    pthread_barrier_wait(&board->barrier);
    memcpy(all, board->gathered, ranks * bytes);
    pthread_barrier_wait(&board->barrier);
    return 0;
}

#define STEP(step) (board->doing[rank].call = #step, OK(step))

static void run_rank(int jobs) {
    // The others would wait for ever for a rank that has died.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int job = 1; job <= jobs; job++) {
        sateen_team *world;
        board->doing[rank].job = job;
        STEP(sateen_init_all_gather(rank, ranks, all_gather, NULL, &world));
        STEP(sateen_barrier(world));
        STEP(sateen_finalize(world));
    }
    exit(0);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    ranks = atoi(argv[1]);
    CHECK(ranks > 0 && ranks <= MOST_RANKS);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(board != MAP_FAILED);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->barrier, &shared, ranks);

    pid_t children[MOST_RANKS];
    for (rank = 0; rank < ranks; rank++) {
        children[rank] = fork();
        CHECK(children[rank] >= 0);
        if (children[rank] == 0) run_rank(atoi(argv[2]));
    }
    for (int left = ranks; left > 0; left--) {
        int status;
        pid_t child = wait(&status);
        CHECK(child > 0);
        if (status == 0) continue;
        for (rank = 0; children[rank] != child;) rank++;
        printf("rank %d ended with %s %d in job %d, at %s\n", rank, WIFSIGNALED(status) ? "signal" : "status",
               WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), board->doing[rank].job,
               board->doing[rank].call);
        return 1;
    }
    printf("%d jobs ended well\n", board->doing[0].job);
    return 0;
}
