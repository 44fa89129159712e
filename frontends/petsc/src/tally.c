// The counts of -sateen_view.

#include <inttypes.h>
#include <stdatomic.h>

#include "plugin.h"

enum { FORESTS, EXCHANGES };

static const char *const LABELS[OUTCOMES] = {
    [SERVED] = "through Sateen",
    [TOO_FEW] = "left to PETSc: too few exchanges so far",
    [ONE_RANK] = "left to PETSc: one rank",
    [OTHER_TYPE] = "left to PETSc: not of type basic",
    [OTHER_UNIT] = "left to PETSc: the unit",
    [OTHER_OPERATION] = "left to PETSc: the operation",
    [FETCH_AND_OP] = "left to PETSc: fetch-and-op",
    [OUTSIDE_WORLD] = "left to PETSc: ranks beyond PETSC_COMM_WORLD",
    [UNNAMED] = "left to PETSc: not set up by its ranks together",
};

bool tallying;
// A thread-safe PETSc may exchange in several threads.
static _Atomic int64_t counts[OUTCOMES][2];

void tally(Outcome outcome, Outcome *forest) {
    counts[outcome][EXCHANGES]++;
    // A forest counts as served once any exchange was, and otherwise by its last.
    if (*forest == SERVED) return;
    if (*forest != OUTCOMES) counts[*forest][FORESTS]--;
    counts[*forest = outcome][FORESTS]++;
}

PetscErrorCode view_tally(void) {
    int64_t mine[OUTCOMES][2], all[OUTCOMES][2] = {{0}};
    for (Outcome outcome = 0; outcome < OUTCOMES; outcome++)
        for (int what = FORESTS; what <= EXCHANGES; what++) mine[outcome][what] = atomic_exchange(&counts[outcome][what], 0);
    PetscCallMPI((MPI_Reduce)(mine, all, 2 * OUTCOMES, MPI_INT64_T, MPI_SUM, 0, PETSC_COMM_WORLD));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "sateen-petsc: %8s %11s\n", "forests", "exchanges"));
    for (Outcome outcome = 0; outcome < OUTCOMES; outcome++) {
        if (outcome != SERVED && !all[outcome][EXCHANGES]) continue;
        PetscCall(PetscPrintf(PETSC_COMM_WORLD, "sateen-petsc: %8" PRId64 " %11" PRId64 "  %s\n", all[outcome][FORESTS],
                              all[outcome][EXCHANGES], LABELS[outcome]));
    }
    return PETSC_SUCCESS;
}
