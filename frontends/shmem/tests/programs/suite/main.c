// Every family of calls, on up to four PEs.
#include "suite.h"

static _Alignas(64) char statics[ROOM];
void *room;

void clear_room(void) {
    shmem_barrier_all();
    memset(room, 0, 8192);
    shmem_barrier_all();
}

int main(void) {
    int level, major, minor, running;
    char name[SHMEM_MAX_NAME_LEN];
    shmem_query_initialized(&running);
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) == 0 && level == SHMEM_THREAD_MULTIPLE && !running);
    shmem_query_thread(&level), shmem_info_get_version(&major, &minor), shmem_info_get_name(name), shmem_pcontrol(1, 2);
    CHECK(level == SHMEM_THREAD_MULTIPLE && major == 1 && minor == 5 && !strcmp(name, SHMEM_VENDOR_STRING));
    CHECK(_my_pe() == me && _num_pes() == pes && shmem_pe_accessible(next) && !shmem_pe_accessible(pes));
    FOR(kind, 2) {
        room = kind ? statics : shmem_calloc(ROOM, 1);
        transfers(), atomics(), waits(), collectives(), extensions();
    }
    heap(), teams();

    // Initialisations nest, and may follow a finalisation.
    shmem_init(), shmem_finalize(), shmem_query_initialized(&running);
    CHECK(running);
    shmem_finalize(), shmem_query_initialized(&running), shmem_init();
    int *word = shmem_calloc(1, sizeof *word);
    CHECK(!running && shmem_int_atomic_fetch_inc(word, next) == 0);
    shmem_finalize();
    if (me == 0) puts("passed");
    return 0;
}
