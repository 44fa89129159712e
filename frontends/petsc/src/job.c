// One job over PETSC_COMM_WORLD, and a team for each communicator. Both are made in calls in which
// PETSc waits for all ranks anyway, so that a begin never has to.

#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "plugin.h"

static sateen_team *world;
// Communicators keep their `Names` under this key.
static int names_key = MPI_KEYVAL_INVALID;

static int free_names(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)state;
    Names *names = value;
    if (names->team) sateen_team_free(names->team);
    free(names);
    return MPI_SUCCESS;
}

// A rank that has begun an exchange may go on to wait in MPI, where only the thread can serve it.
static PetscErrorCode require_progress_thread(void) {
    static const char SETTING[] = "SATEEN_PROGRESS=";
    for (char **variable = environ; *variable; variable++)
        PetscCheck(strncasecmp(*variable, SETTING, strlen(SETTING)) || !strcasestr(*variable, "manual"), PETSC_COMM_SELF,
                   PETSC_ERR_SUP, "%s would hang programs that wait in MPI during an exchange; unset it", *variable);
    return PETSC_SUCCESS;
}

PetscErrorCode start_job(void) {
    int size;
    PetscCallMPI(MPI_Comm_size(PETSC_COMM_WORLD, &size));
    if (size == 1) return PETSC_SUCCESS;
    PetscCall(require_progress_thread());
    CALL_SATEEN(sateen_init_mpi(PETSC_COMM_WORLD, &world));
    // Each wait stands where PETSc would call MPI, so at every thread level it may call MPI too.
    CALL_SATEEN(sateen_set_idle_hook(world, SATEEN_IDLE_ALL_THREADS, sateen_mpi_idle, NULL));
    PetscCallMPI(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_names, &names_key, NULL));
    return PETSC_SUCCESS;
}

PetscErrorCode end_job(void) {
    sateen_team *ending = world;
    if (!ending) return PETSC_SUCCESS;
    world = NULL;
    PetscCallMPI(MPI_Comm_free_keyval(&names_key));
    CALL_SATEEN(sateen_finalize(ending));
    return PETSC_SUCCESS;
}

// Leaves `*team` alone if a rank is not in the job, which then holds for all of them.
static PetscErrorCode make_team(MPI_Comm comm, sateen_team **team) {
    MPI_Group group, everyone;
    int size, likeness, *ranks, *world_ranks;
    PetscCallMPI(MPI_Comm_size(comm, &size));
    PetscCall(PetscMalloc2(size, &ranks, size, &world_ranks));
    for (int rank = 0; rank < size; rank++) ranks[rank] = world_ranks[rank] = rank;
    PetscCallMPI(MPI_Comm_group(comm, &group));
    PetscCallMPI(MPI_Comm_group(PETSC_COMM_WORLD, &everyone));
    // Translating may take quadratic time.
    PetscCallMPI(MPI_Group_compare(group, everyone, &likeness));
    if (likeness != MPI_IDENT) PetscCallMPI(MPI_Group_translate_ranks(group, size, ranks, everyone, world_ranks));
    PetscCallMPI(MPI_Group_free(&group));
    PetscCallMPI(MPI_Group_free(&everyone));
    bool inside = true;
    for (int rank = 0; rank < size; rank++) inside = inside && world_ranks[rank] != MPI_UNDEFINED;
    if (inside) CALL_SATEEN(sateen_team_from_ranks(world, (size_t)size, world_ranks, 0, team));
    return PetscFree2(ranks, world_ranks);
}

PetscErrorCode draw_names(MPI_Comm comm, Names *names, Outcome *stays) {
    Names *next;
    int found;
    *stays = OUTSIDE_WORLD;
    if (!world) return PETSC_SUCCESS;
    PetscCallMPI(MPI_Comm_get_attr(comm, names_key, &next, &found));
    if (!found) {
        next = calloc(1, sizeof *next);
        PetscCheck(next, PETSC_COMM_SELF, PETSC_ERR_MEM, "There is no memory for a communicator's team");
        PetscCallMPI(MPI_Comm_set_attr(comm, names_key, next));
        PetscCall(make_team(comm, &next->team));
    }
    if (!next->team) return PETSC_SUCCESS;
    *stays = UNNAMED;
    if (next->first > UINT32_MAX - NAMES_EACH) return PETSC_SUCCESS;
    *names = *next, *stays = SERVED;
    next->first += NAMES_EACH;
    return PETSC_SUCCESS;
}
