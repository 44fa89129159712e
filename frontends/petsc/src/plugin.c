// Loading, options and the end.

#include "plugin.h"

// Moving a forest costs as much as some tens of exchanges save. Those of set-up phases make fewer.
enum { DEFAULT_MOVE_AFTER = 64 };

PetscInt move_after;
static bool loaded;

static PetscErrorCode read_options(void) {
    PetscBool view = PETSC_FALSE;
    move_after = DEFAULT_MOVE_AFTER;
    PetscOptionsBegin(PETSC_COMM_WORLD, NULL, "Sateen's plug-in", NULL);
    PetscCall(PetscOptionsInt("-sateen_move_after", "Exchanges that a forest makes before it moves to Sateen", NULL,
                              move_after, &move_after, NULL));
    PetscCall(PetscOptionsBool("-sateen_view", "Print what went through Sateen, and why the rest did not", NULL, view,
                               &view, NULL));
    PetscOptionsEnd();
    // Ranks may have been given different options, but must decide alike.
    PetscInt first_rank[] = {move_after, view};
    PetscCallMPI((MPI_Bcast)(first_rank, 2, MPIU_INT, 0, PETSC_COMM_WORLD));
    move_after = first_rank[0], tallying = first_rank[1];
    PetscCheck(move_after >= 0, PETSC_COMM_WORLD, PETSC_ERR_ARG_OUTOFRANGE,
               "-sateen_move_after is %" PetscInt_FMT "; give a number of exchanges, from 0", move_after);
    return PETSC_SUCCESS;
}

static PetscErrorCode unload(void) {
    loaded = false;
    if (tallying) PetscCall(view_tally());
    return end_job();
}

// The gate calls this during each PetscInitialize, and again if the options name the plug-in twice.
__attribute__((visibility("default"))) PetscErrorCode sateen_petsc_load(void) {
    if (loaded) return PETSC_SUCCESS;
    PetscCall(read_options());
    PetscCall(start_job());
    loaded = true;
    PetscCall(PetscRegisterFinalize(unload));
    return install_hooks();
}
