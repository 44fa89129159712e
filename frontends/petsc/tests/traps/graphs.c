// Scatters, and the ways to change or derive a graph.

#include "traps.h"

typedef struct {
    VecScatter scatter;
    Vec from, to;
} Scatter;

static void fill_vector(Vec vector) {
    PetscScalar *values;
    PetscInt count;
    TRY(VecGetLocalSize(vector, &count));
    TRY(VecGetArray(vector, &values));
    fill(values, count);
    TRY(VecRestoreArray(vector, &values));
}

// `count` random blocks of a parallel vector go to random blocks of this rank's, which may repeat.
static Scatter random_scatter(PetscInt block, PetscInt count) {
    PetscInt indices[2][POINTS];
    IS sets[2];
    Scatter made;
    for (int i = 0; i < count; i++) indices[0][i] = below(size * POINTS), indices[1][i] = below(POINTS / 3);
    for (int i = 0; i < 2; i++) TRY(ISCreateBlock(PETSC_COMM_SELF, block, count, indices[i], PETSC_COPY_VALUES, &sets[i]));
    TRY(VecCreateMPI(PETSC_COMM_WORLD, block * POINTS, PETSC_DETERMINE, &made.from));
    TRY(VecCreateSeq(PETSC_COMM_SELF, block * POINTS, &made.to));
    TRY(VecScatterCreate(made.from, sets[0], made.to, sets[1], &made.scatter));
    for (int i = 0; i < 2; i++) TRY(ISDestroy(&sets[i]));
    return made;
}

static void exercise_scatter(VecScatter scatter, Vec from, Vec to) {
    for (int i = 0; i < 4; i++) {
        const InsertMode how = i < 2 ? INSERT_VALUES : ADD_VALUES;
        const ScatterMode way = i % 2 ? SCATTER_REVERSE : SCATTER_FORWARD;
        Vec source = i % 2 ? to : from, target = i % 2 ? from : to;
        fill_vector(source), fill_vector(target);
        TRY(VecScatterBegin(scatter, source, target, how, way));
        TRY(VecScatterEnd(scatter, source, target, how, way));
        digest_vector(target);
    }
}

static void release(Scatter *made) {
    TRY(VecScatterDestroy(&made->scatter));
    TRY(VecDestroy(&made->from));
    TRY(VecDestroy(&made->to));
}

void repeated_leaves(void) {
    for (PetscInt block = 1; block <= 3; block += 2) {
        Scatter made = random_scatter(block, POINTS);
        exercise_scatter(made.scatter, made.from, made.to);
        exercise_scatter(made.scatter, made.from, made.from);
        release(&made);
    }
}

// The last rank has no leaves, and the roots spread over a longer vector than they began in.
void remaps(void) {
    for (PetscInt block = 1; block <= 2; block++) {
        Scatter made = random_scatter(block, rank == size - 1 && size > 1 ? 0 : POINTS);
        PetscInt map[4 * POINTS];
        Vec longer;
        TRY(VecCreateMPI(PETSC_COMM_WORLD, 2 * block * POINTS, PETSC_DETERMINE, &longer));
        exercise_scatter(made.scatter, made.from, made.to);
        for (int step = 0; step < 5; step++) {
            // All ranks move their roots, twice; one does, as the others give the identity; one calls alone.
            const int moves = step < 2 || rank == (step == 3 ? 0 : size - 1);
            for (PetscInt point = 0; point < 2 * POINTS; point++) {
                const PetscInt place = moves ? below(2 * POINTS) : point;
                for (PetscInt i = 0; i < block; i++) map[block * point + i] = block * place + i;
            }
            if (moves || step == 2) TRY(VecScatterRemap(made.scatter, map, NULL));
            exercise_scatter(made.scatter, longer, made.to);
            exercise_scatter(made.scatter, longer, longer);
        }
        TRY(VecDestroy(&longer));
        release(&made);
    }
}

void new_graphs(void) {
    PetscSF sf = random_forest(PETSC_COMM_WORLD, POINTS);
    exercise(sf);
    set_random_graph(sf, POINTS);
    exercise(sf);
    TRY(PetscSFReset(sf));
    TRY(PetscSFSetType(sf, PETSCSFNEIGHBOR));
    set_random_graph(sf, POINTS);
    exercise(sf);
    TRY(PetscSFReset(sf));
    TRY(PetscSFSetType(sf, PETSCSFBASIC));
    set_random_graph(sf, POINTS / 2);
    exercise(sf);
    TRY(PetscSFReset(sf));
    TRY(PetscSFSetGraphWithPattern(sf, NULL, PETSCSF_PATTERN_ALLTOALL));
    exercise(sf);
    TRY(PetscSFDestroy(&sf));
}

void derived_forests(void) {
    PetscSF sf = random_forest(PETSC_COMM_WORLD, POINTS), derived[5];
    PetscInt chosen[POINTS / 2], roots[4 * POINTS], leaves[POINTS], previous[POINTS] = {0};
    const PetscInt *degrees;
    for (int i = 0; i < COUNT(chosen); i++) chosen[i] = i;
    exercise(sf);
    TRY(PetscSFDuplicate(sf, PETSCSF_DUPLICATE_GRAPH, &derived[0]));
    TRY(PetscSFCreateEmbeddedRootSF(sf, COUNT(chosen), chosen, &derived[1]));
    TRY(PetscSFCreateEmbeddedRootSF(derived[1], COUNT(chosen) / 2, chosen, &derived[2]));
    TRY(PetscSFCreateEmbeddedLeafSF(sf, POINTS / 4, chosen, &derived[3]));
    TRY(PetscSFCompose(sf, derived[0], &derived[4]));
    TRY(PetscSFComputeDegreeBegin(sf, &degrees));
    TRY(PetscSFComputeDegreeEnd(sf, &degrees));
    digest(degrees, POINTS * sizeof *degrees);
    EACH_ROUND {
        for (int i = 0; i < COUNT(roots); i++) roots[i] = leaves[i % POINTS] = below(1000);
        TRY(PetscSFFetchAndOpBegin(sf, MPIU_INT, roots, leaves, previous, MPI_SUM));
        exercise(sf);
        TRY(PetscSFFetchAndOpEnd(sf, MPIU_INT, roots, leaves, previous, MPI_SUM));
        TRY(PetscSFGatherBegin(sf, MPIU_INT, previous, roots));
        TRY(PetscSFGatherEnd(sf, MPIU_INT, previous, roots));
        TRY(PetscSFScatterBegin(sf, MPIU_INT, roots, leaves));
        TRY(PetscSFScatterEnd(sf, MPIU_INT, roots, leaves));
        digest(roots, sizeof roots), digest(leaves, sizeof leaves);
    }
    TRY(PetscSFDestroy(&sf));
    for (int i = 0; i < COUNT(derived); i++) {
        exercise(derived[i]);
        TRY(PetscSFDestroy(&derived[i]));
    }
}

// Communicators that share ranks, in other orders. Each round frees them and makes them again.
void communicators(void) {
    const int colours[] = {0, 0, rank % 2, rank == 0, rank / 2}, keys[] = {rank, -rank, rank, -rank, rank};
    for (int round = 0; round < 2; round++) {
        MPI_Comm comms[COUNT(colours)];
        PetscSF forests[COUNT(colours)];
        PetscScalar roots[POINTS], leaves[COUNT(colours)][POINTS] = {{0}};
        for (int i = 0; i < COUNT(comms); i++) {
            MPI_Comm_split(PETSC_COMM_WORLD, colours[i], keys[i], &comms[i]);
            exercise(forests[i] = random_forest(comms[i], POINTS));
        }
        fill(roots, POINTS);
        for (int turn = 0; turn < 2 * COUNT(comms); turn++) {
            const int i = (turn + rank) % COUNT(comms);
            TRY((turn < COUNT(comms) ? PetscSFBcastBegin : PetscSFBcastEnd)(forests[i], MPIU_SCALAR, roots, leaves[i], MPI_SUM));
        }
        digest(leaves, sizeof leaves);
        for (int i = 0; i < COUNT(comms); i++) {
            TRY(PetscSFDestroy(&forests[i]));
            MPI_Comm_free(&comms[i]);
        }
    }
}
