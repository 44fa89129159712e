/* A program that calls ARMCI itself, on any number of ranks. Each check is collective. */
#include <armci.h>
#include <armcix.h>

#include "../check.h"

enum { MOST_RANKS = 8 };

extern int me, ranks, next, previous;

/* Zeroed memory at every rank. */
typedef struct {
    void *at[MOST_RANKS];
} shared;

shared allocate(long bytes);
void release(shared memory);

void transfers(void);
void completion(void);
void atomics(void);
void memory(void);
void groups(void);
void messages(void);
