// Programs that would hang if a call waited for more than PETSc's does.

#include "traps.h"

enum { LONG = 1 << 18 };

// Ranks begin two forests, and two units of each, in opposite orders. PETSc allows that once each has
// been used in one order.
void opposite_orders(void) {
    PetscSF forests[] = {random_forest(PETSC_COMM_WORLD, POINTS), random_forest(PETSC_COMM_WORLD, POINTS)};
    const MPI_Datatype units[] = {MPIU_SCALAR, MPIU_INT};
    PetscScalar roots[4][POINTS], leaves[4][POINTS] = {{0}};
    EACH_ROUND {
        for (int turn = 0; turn < 8; turn++) {
            const int i = round && rank % 2 ? 3 - turn % 4 : turn % 4;
            if (turn < 4) fill(roots[i], POINTS);
            TRY((turn < 4 ? PetscSFBcastBegin : PetscSFBcastEnd)(forests[i / 2], units[i % 2], roots[i], leaves[i], MPI_REPLACE));
        }
        digest(leaves, sizeof leaves);
    }
    for (int i = 0; i < 2; i++) TRY(PetscSFDestroy(&forests[i]));
}

// Rank 1 needs rank 0's long strided message before it joins the exchange that rank 0 waits in.
void mpi_in_flight(void) {
    static double message[2 * LONG];
    PetscSF sf = random_forest(PETSC_COMM_WORLD, POINTS);
    MPI_Datatype strided;
    MPI_Type_vector(LONG, 1, 2, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    for (int round = 0; round < 2; round++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == 0 && size > 1) MPI_Isend(message, 1, strided, 1, 0, PETSC_COMM_WORLD, &request);
        if (rank == 1) MPI_Recv(message, 1, strided, 0, 0, PETSC_COMM_WORLD, MPI_STATUS_IGNORE);
        exercise(sf);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&strided);
    TRY(PetscSFDestroy(&sf));
}

// Each of `count` leaves, `step` apart, points at the root of its index on rank `owner`.
static PetscSF forest_from(int owner, PetscInt count, PetscInt step) {
    PetscInt *leaves;
    PetscSFNode *roots;
    PetscSF sf;
    TRY(PetscMalloc1(count, &leaves));
    TRY(PetscMalloc1(count, &roots));
    for (PetscInt i = 0; i < count; i++) roots[i].rank = owner, roots[i].index = leaves[i] = i * step;
    TRY(PetscSFCreate(PETSC_COMM_WORLD, &sf));
    TRY(PetscSFSetGraph(sf, 2 * LONG, count, leaves, PETSC_OWN_POINTER, roots, PETSC_OWN_POINTER));
    TRY(PetscSFSetUp(sf));
    return sf;
}

// Rank 0 waits in MPI between its begin and its end, until rank 1 has ended. Rank 1 in turn begins
// only once rank 0 has begun.
void waits_in_mpi(void) {
    static PetscScalar roots[2 * LONG], leaves[2 * LONG];
    const PetscInt counts[] = {4, LONG / 32, LONG};
    if (size == 1) return;
    fill(roots, COUNT(roots));
    for (int i = 0; i < 2 * COUNT(counts); i++) {
        PetscSF sf = forest_from(rank == 0, rank < 2 ? counts[i / 2] : 0, 1 + i % 2);
        EACH_ROUND {
            roots[0] += 1;
            if (rank == 1) MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, PETSC_COMM_WORLD, MPI_STATUS_IGNORE);
            TRY(PetscSFBcastBegin(sf, MPIU_SCALAR, roots, leaves, MPI_REPLACE));
            if (rank == 0) MPI_Send(NULL, 0, MPI_BYTE, 1, 1, PETSC_COMM_WORLD);
            if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, PETSC_COMM_WORLD, MPI_STATUS_IGNORE);
            TRY(PetscSFBcastEnd(sf, MPIU_SCALAR, roots, leaves, MPI_REPLACE));
            if (rank == 1) MPI_Send(NULL, 0, MPI_BYTE, 0, 2, PETSC_COMM_WORLD);
        }
        digest(leaves, sizeof leaves);
        TRY(PetscSFDestroy(&sf));
    }
}

// MPI sends short messages at once, so a rank that only sends ends before its neighbours begin. Here
// rank 0 even destroys the forest first.
void senders_run_ahead(void) {
    PetscScalar roots[POINTS], leaves[POINTS] = {0};
    PetscSF sf = forest_from(0, 4, 2);
    if (rank != 0) MPI_Barrier(PETSC_COMM_WORLD);
    EACH_ROUND {
        fill(roots, POINTS);
        broadcast(sf, MPIU_SCALAR, roots, leaves, MPI_SUM);
        digest(leaves, sizeof leaves);
    }
    TRY(PetscSFDestroy(&sf));
    if (rank == 0) MPI_Barrier(PETSC_COMM_WORLD);
}
