// PetscSF, with its default implementation.
#include "library.h"

#include <petscsf.h>

#define TRY(call) PetscCallAbort(MPI_COMM_WORLD, call)

static PetscSF forest;
static MPI_Datatype point;

static void forest_open(size_t roots, size_t leaves, const int *owners, const size_t *indices, size_t width) {
    if (!PetscInitializeCalled) TRY(PetscInitializeNoArguments());
    PetscSFNode *edges;
    TRY(PetscMalloc1(leaves, &edges));
    for (size_t i = 0; i < leaves; i++) edges[i] = (PetscSFNode){.rank = owners[i], .index = indices[i]};
    TRY(PetscSFCreate(MPI_COMM_WORLD, &forest));
    TRY(PetscSFSetGraph(forest, roots, leaves, NULL, PETSC_OWN_POINTER, edges, PETSC_OWN_POINTER));
    TRY(PetscSFSetUp(forest));
    point = MPI_DOUBLE;
    if (width == 1) return;
    MPI_Type_contiguous(width, MPI_DOUBLE, &point);
    MPI_Type_commit(&point);
}

static void forest_close(void) {
    TRY(PetscSFDestroy(&forest));
    if (point != MPI_DOUBLE) MPI_Type_free(&point);
}

static void broadcast(const double *roots, double *leaves) {
    TRY(PetscSFBcastBegin(forest, point, roots, leaves, MPI_REPLACE));
    TRY(PetscSFBcastEnd(forest, point, roots, leaves, MPI_REPLACE));
}

static void reduce(const double *leaves, double *roots) {
    TRY(PetscSFReduceBegin(forest, point, leaves, roots, MPI_SUM));
    TRY(PetscSFReduceEnd(forest, point, leaves, roots, MPI_SUM));
}

const library_calls library = {
    .forest_open = forest_open, .forest_close = forest_close, .broadcast = broadcast, .reduce = reduce,
    .split_broadcast = broadcast, .split_reduce = reduce,
};
