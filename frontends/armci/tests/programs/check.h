/* What the test programs share. A failed check names its line and ends the job. */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define INTS(...) ((int[]){__VA_ARGS__})
#define CHECK(condition) require(!!(condition), #condition, __FILE__, __LINE__)

/* ARMCI-MPI's headers declare it from 0.4 on. */
int ARMCI_Init_mpi_comm(MPI_Comm world);

static inline void require(int holds, const char *what, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
    exit(1);
}

/* Makes no library call until another rank has stored `value`. The harness ends a wait in vain. */
static inline void watch(volatile int *word, int value) {
    while (*word != value) sched_yield();
}

#endif
