// The tests that need a job. They share one program, since a launch on a fabric is slow.
#ifndef SUITE_H
#define SUITE_H

#include "../check.h"

// The ranks form a ring: each works on the piece of `next`, and is worked on by `previous`.
extern sateen_team *world;
extern int rank, size, next, previous;
// The path that SATEEN_PATH or SATEEN_SHARED_MEMORY forces, if any.
extern int packed, fabric;

// The window of the present test, and this rank's piece of it.
extern sateen_window *window;
extern int32_t *w;

// Replaces the window with a zeroed one. Collective.
void fresh_window(size_t bytes, uint64_t flags);
// Makes every rank's operations visible to their owners. Collective.
void settle(void);
uint64_t counted(sateen_counter counter);

void test_atomics(void);
void test_field_cases(void);
void test_nonblocking(void);
void test_refusals(void);
void test_short_calls(void);
void test_synchronisation(void);
void test_teams(void);
void test_transfers(void);
void test_windows(void);

#endif
