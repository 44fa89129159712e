#ifndef CHECK_H
#define CHECK_H

#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(holds) \
    do { \
        if (!(holds)) fprintf(stderr, "%s:%d: %s: %s is false on PE %d\n", __FILE__, __LINE__, __func__, #holds, me), shmem_global_exit(3); \
    } while (0)
#define FOR(i, count) for (int i = 0; i < (int)(count); i++)

#define me shmem_my_pe()
#define pes shmem_n_pes()
#define next ((me + 1) % pes)
#define last ((me + pes - 1) % pes)

#endif
