// The workloads, and the buffers that those on layouts share.
#ifndef WORKLOADS_H
#define WORKLOADS_H

#include "../libraries/library.h"

figure measure_transfer(const test_case *);
figure measure_contention(const test_case *);
figure measure_rate(const test_case *);
figure measure_overlap(const test_case *);
figure measure_forest(const test_case *);
figure measure_collective(const test_case *);
figure measure_sparse_exchange(const test_case *);

// ---- buffers.c

// Each buffer holds `copies` of the layout, one after the other.
extern struct buffers {
    layout shape, packed_shape;
    void *type, *packed_type;
    size_t copies, packed_bytes, span_bytes; // the bytes of one copy
    char *packed, *spread, *window;
} buffers;

// Collective. Without threads there is no window.
void buffers_open(const test_case *, size_t copies, int threads);
void buffers_close(void);
// Collective: what any rank did before is visible to all after.
void settle(void);
// Collective. Clears `result`, lets `repeat` move `source` there, and compares every element, gaps
// included, with `factor` times the source's.
void verify(void (*repeat)(long), long calls, const char *source, char *result, long factor);

#endif
