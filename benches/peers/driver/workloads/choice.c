// Picks the workload by the operation's name.
#include "workloads.h"

#include <string.h>

figure measure(const test_case *test) {
    const char *name = test->operation;
    if (!strcmp(test->words[0], "bytes")) return measure_collective(test);
    if (is(test, "sparse-exchange")) return measure_sparse_exchange(test);
    if (is(test, "broadcast") || is(test, "reduce") || strstr(name, "-split")) return measure_forest(test);
    if (strstr(name, "-rate") || strstr(name, "-threads")) return measure_rate(test);
    if (strstr(name, "-contended")) return measure_contention(test);
    if (strstr(name, "-computes")) return measure_overlap(test);
    return measure_transfer(test);
}
