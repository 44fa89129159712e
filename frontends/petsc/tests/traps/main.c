// traps [halves|tally|unequal-end] [PETSC OPTION...]

#include <inttypes.h>
#include <string.h>

#include "traps.h"

int rank, size;
static uint64_t noise, hash;

PetscInt below(PetscInt limit) {
    noise = noise * 6364136223846793005u + 1442695040888963407u;
    return (PetscInt)((noise >> 33) % (uint64_t)limit);
}

void fill(PetscScalar *values, PetscInt count) {
    PetscReal *parts = (PetscReal *)values;
    for (size_t i = 0; i < count * sizeof *values / sizeof *parts; i++)
        parts[i] = (PetscReal)(below(1 << 20) - (1 << 19)) / (PetscReal)(1 + below(1 << 16));
}

void digest(const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) hash = (hash ^ ((const unsigned char *)data)[i]) * 1099511628211u + 1;
}

void digest_vector(Vec vector) {
    const PetscScalar *values;
    PetscInt count;
    TRY(VecGetLocalSize(vector, &count));
    TRY(VecGetArrayRead(vector, &values));
    digest(values, count * sizeof *values);
    TRY(VecRestoreArrayRead(vector, &values));
}

void report(const char *name) {
    int world_rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    TRY(PetscSynchronizedPrintf(PETSC_COMM_WORLD, "%s, rank %d: %016" PRIx64 "\n", name, world_rank, hash));
    TRY(PetscSynchronizedFlush(PETSC_COMM_WORLD, PETSC_STDOUT));
    hash = 0;
}

void set_random_graph(PetscSF sf, PetscInt points) {
    PetscInt *leaves, count = 0;
    PetscSFNode *roots;
    int ranks;
    MPI_Comm_size(PetscObjectComm((PetscObject)sf), &ranks);
    TRY(PetscMalloc1(points, &leaves));
    TRY(PetscMalloc1(points, &roots));
    for (PetscInt leaf = points - 1; leaf >= 0; leaf -= 1 + below(3)) {
        leaves[count] = leaf;
        roots[count].rank = below(ranks);
        roots[count++].index = below(points);
    }
    TRY(PetscSFSetGraph(sf, points, count, leaves, PETSC_OWN_POINTER, roots, PETSC_OWN_POINTER));
}

PetscSF random_forest(MPI_Comm comm, PetscInt points) {
    PetscSF sf;
    TRY(PetscSFCreate(comm, &sf));
    set_random_graph(sf, points);
    return sf;
}

void broadcast(PetscSF sf, MPI_Datatype unit, const void *roots, void *leaves, MPI_Op op) {
    TRY(PetscSFBcastBegin(sf, unit, roots, leaves, op));
    TRY(PetscSFBcastEnd(sf, unit, roots, leaves, op));
}

void reduce(PetscSF sf, MPI_Datatype unit, const void *leaves, void *roots, MPI_Op op) {
    TRY(PetscSFReduceBegin(sf, unit, leaves, roots, op));
    TRY(PetscSFReduceEnd(sf, unit, leaves, roots, op));
}

void exercise(PetscSF sf) {
    PetscScalar arrays[2][POINTS];
    EACH_ROUND {
        for (int i = 0; i < 2; i++) fill(arrays[i], POINTS);
        broadcast(sf, MPIU_SCALAR, arrays[0], arrays[1], MPI_REPLACE);
        reduce(sf, MPIU_SCALAR, arrays[1], arrays[0], MPI_SUM);
        digest(arrays, sizeof arrays);
    }
}

static void start(int *argc, char ***argv) {
    int world_rank;
    TRY(PetscInitialize(argc, argv, NULL, NULL));
    MPI_Comm_rank(PETSC_COMM_WORLD, &rank);
    MPI_Comm_size(PETSC_COMM_WORLD, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    noise = 1 + (uint64_t)world_rank;
}

// The program owns MPI, and starts PETSc twice: on all ranks, and then on each half.
static int halves(int argc, char **argv) {
    MPI_Comm half;
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
    const MPI_Comm worlds[] = {MPI_COMM_WORLD, half};
    for (int i = 0; i < COUNT(worlds); i++) {
        PETSC_COMM_WORLD = worlds[i];
        start(&argc, &argv);
        PetscSF inside = random_forest(PETSC_COMM_WORLD, POINTS), across = random_forest(MPI_COMM_WORLD, POINTS);
        exercise(inside);
        exercise(across);
        TRY(PetscSFDestroy(&inside));
        TRY(PetscSFDestroy(&across));
        mpi_in_flight();
        report(i ? "halves" : "whole");
        TRY(PetscFinalize());
    }
    MPI_Comm_free(&half);
    return MPI_Finalize();
}

// A known number of forests and exchanges, for -sateen_view.
static void known_counts(void) {
    PetscReal roots[POINTS] = {0}, leaves[POINTS] = {0}, previous[POINTS];
    PetscSF sf = random_forest(PETSC_COMM_WORLD, POINTS), alone = random_forest(PETSC_COMM_SELF, POINTS);
    for (int i = 0; i < 100; i++) broadcast(sf, MPIU_REAL, roots, leaves, MPI_REPLACE);
    reduce(sf, MPIU_REAL, leaves, roots, MPI_MAX);
    TRY(PetscSFFetchAndOpBegin(sf, MPIU_REAL, roots, leaves, previous, MPI_SUM));
    TRY(PetscSFFetchAndOpEnd(sf, MPIU_REAL, roots, leaves, previous, MPI_SUM));
    set_random_graph(sf, POINTS / 2);
    for (int i = 0; i < 3; i++) broadcast(sf, MPIU_REAL, roots, leaves, MPI_REPLACE);
    set_random_graph(sf, POINTS / 2);
    broadcast(sf, MPI_DOUBLE_INT, roots, leaves, MPI_REPLACE);
    broadcast(alone, MPIU_REAL, roots, leaves, MPI_REPLACE);
    TRY(PetscSFDestroy(&sf));
    TRY(PetscSFCreate(PETSC_COMM_WORLD, &sf));
    TRY(PetscSFSetGraphWithPattern(sf, NULL, PETSCSF_PATTERN_ALLTOALL));
    broadcast(sf, MPIU_REAL, roots, leaves, MPI_REPLACE);
    TRY(PetscSFDestroy(&sf));
    TRY(PetscSFDestroy(&alone));
}

static void unequal_end(void) {
    PetscScalar roots[POINTS] = {0}, leaves[POINTS] = {0};
    PetscSF sf = random_forest(PETSC_COMM_WORLD, POINTS);
    TRY(PetscSFBcastBegin(sf, MPIU_SCALAR, roots, leaves, MPI_REPLACE));
    TRY(PetscSFBcastEnd(sf, MPIU_SCALAR, roots, leaves, MPI_SUM));
}

#define RUN(trap) (trap(), report(#trap))

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "halves")) return halves(argc, argv);
    start(&argc, &argv);
    if (!strcmp(mode, "tally")) known_counts();
    else if (!strcmp(mode, "unequal-end")) unequal_end();
    else {
        RUN(units_and_operations), RUN(arrays_that_alias), RUN(odd_arrays), RUN(between_begin_and_end);
        RUN(message_counts);
        RUN(repeated_leaves), RUN(remaps), RUN(new_graphs), RUN(derived_forests), RUN(communicators);
        RUN(opposite_orders), RUN(mpi_in_flight), RUN(waits_in_mpi), RUN(senders_run_ahead);
    }
    return PetscFinalize();
}
