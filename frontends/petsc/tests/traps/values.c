// Units, operations and arrays.

#include <math.h>

#include "traps.h"

enum { MOST_BYTES = 64 };

static void subtract(void *operands, void *targets, int *count, MPI_Datatype *unit) {
    (void)unit;
    for (int i = 0; i < *count; i++) ((int *)targets)[i] -= ((const int *)operands)[i];
}

// The bits of a NaN that arithmetic makes are the CPU's, so only comparisons meet one.
static void try_operation(PetscSF sf, MPI_Datatype unit, int floats, MPI_Op op) {
    static PetscScalar arrays[2][POINTS * MOST_BYTES / sizeof(PetscScalar)];
    unsigned char *bytes = (unsigned char *)arrays, packed[POINTS * MOST_BYTES];
    EACH_ROUND {
        for (int i = 0; i < 2; i++) fill(arrays[i], COUNT(arrays[i]));
        for (size_t i = 0; !floats && i < sizeof arrays; i++) bytes[i] = below(3) ? 0 : (unsigned char)below(256);
        for (int i = 0; floats && (op == MPI_MAX || op == MPI_MIN) && i < POINTS; i++) arrays[i % 2][below(POINTS)] = NAN;
        if (round % 2) reduce(sf, unit, arrays[1], arrays[0], op);
        else broadcast(sf, unit, arrays[0], arrays[1], op);
        // PETSc may leave anything in a unit's padding.
        for (int i = 0; i < 2; i++) {
            int length = 0;
            MPI_Pack(arrays[i], POINTS, unit, packed, sizeof packed, &length, MPI_COMM_SELF);
            digest(packed, length);
        }
    }
}

static MPI_Datatype run_of(int count, MPI_Datatype element) {
    MPI_Datatype run, copy;
    MPI_Type_contiguous(count, element, &run);
    MPI_Type_commit(&run);
    MPI_Type_dup(run, &copy);
    MPI_Type_free(&run);
    return copy;
}

void units_and_operations(void) {
    const MPI_Op ops[] = {MPI_REPLACE, MPI_SUM,  MPI_PROD, MPI_MAX, MPI_MIN, MPI_BAND,
                          MPI_BOR,     MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR};
    // Each with the number of those operations that it takes, alone and in a run.
    const struct {
        MPI_Datatype element;
        int floats, ops[2];
    } kinds[] = {
        {MPIU_REAL, 1, {5, 5}},       {MPIU_COMPLEX, 1, {3, 3}},      {MPIU_INT, 0, {11, 11}},
        {MPI_INT, 0, {11, 11}},       {MPI_SIGNED_CHAR, 0, {11, 11}}, {MPI_UNSIGNED_CHAR, 0, {11, 11}},
        {MPI_CHAR, 0, {1, 1}},        {MPI_UNSIGNED_LONG, 0, {11, 1}}, {MPIU_2INT, 0, {1, 1}},
        {MPI_DOUBLE_INT, 0, {1, 1}},  {MPI_C_BOOL, 0, {1, 1}},
    };
    PetscSF sf;
    for (int kind = 0; kind < COUNT(kinds); kind++) {
        sf = random_forest(PETSC_COMM_WORLD, POINTS);
        MPI_Datatype units[] = {kinds[kind].element, run_of(3, kinds[kind].element)};
        for (int i = 0; i < 2; i++)
            for (int op = 0; op < kinds[kind].ops[i]; op++) try_operation(sf, units[i], kinds[kind].floats, ops[op]);
        MPI_Type_free(&units[1]);
        TRY(PetscSFDestroy(&sf));
    }

    sf = random_forest(PETSC_COMM_WORLD, POINTS);
    MPI_Op own;
    MPI_Op_create(subtract, 0, &own);
    try_operation(sf, MPI_INT, 0, own);
    MPI_Op_free(&own);
    try_operation(sf, MPIU_2INT, 0, MPI_MAXLOC);
    MPI_Datatype unit;
    MPI_Type_vector(2, 1, 3, MPI_INT, &unit);
    MPI_Type_commit(&unit);
    try_operation(sf, unit, 0, MPI_REPLACE);
    MPI_Type_free(&unit);
    // More units than a forest serves, each perhaps under the handle of the last.
    for (int width = 1; width < 12; width++) {
        unit = run_of(width, MPI_INT);
        try_operation(sf, unit, 0, MPI_REPLACE);
        MPI_Type_free(&unit);
    }
    TRY(PetscSFDestroy(&sf));
}

// Each even point is its own root, and each odd one has an even root on any rank.
static PetscSF ghosted_forest(void) {
    PetscSFNode roots[POINTS];
    PetscSF sf;
    for (int i = 0; i < POINTS; i++) roots[i].rank = i % 2 ? below(size) : rank, roots[i].index = i % 2 ? 2 * below(POINTS / 2) : i;
    TRY(PetscSFCreate(PETSC_COMM_WORLD, &sf));
    TRY(PetscSFSetGraph(sf, POINTS, POINTS, NULL, PETSC_COPY_VALUES, roots, PETSC_COPY_VALUES));
    return sf;
}

void arrays_that_alias(void) {
    PetscSF forests[] = {random_forest(PETSC_COMM_WORLD, POINTS), ghosted_forest()};
    const int shifts[] = {0, 1, -2, POINTS - 1, POINTS, 0};
    PetscScalar values[3 * POINTS], *roots = values + POINTS;
    for (int forest = 0; forest < COUNT(forests); forest++) {
        for (int i = 0; i < 4 * COUNT(shifts); i++) {
            // Ranks differ in whether their arrays overlap.
            PetscScalar *leaves = roots + shifts[(i / 4 + rank) % COUNT(shifts)];
            fill(values, COUNT(values));
            if (i % 2) reduce(forests[forest], MPIU_SCALAR, leaves, roots, i % 4 < 2 ? MPI_REPLACE : MPI_SUM);
            else broadcast(forests[forest], MPIU_SCALAR, roots, leaves, i % 4 < 2 ? MPI_REPLACE : MPI_SUM);
            digest(values, sizeof values);
        }
        TRY(PetscSFDestroy(&forests[forest]));
    }
}

// Rank 0 has the roots, and rank 1 leaves far from index 0. All other arrays are null, though each
// rank claims roots. Those ranks cannot tell their overlapping exchanges apart.
void odd_arrays(void) {
    enum { FAR = 1 << 28 };
    PetscInt indices[] = {FAR + 2, FAR};
    PetscSFNode owners[] = {{0, 2}, {0, 0}};
    PetscReal values[2][3];
    PetscSF sf;
    TRY(PetscSFCreate(PETSC_COMM_WORLD, &sf));
    TRY(PetscSFSetGraph(sf, 3, rank == 1 ? 2 : 0, indices, PETSC_COPY_VALUES, owners, PETSC_COPY_VALUES));
    const MPI_Op ops[] = {MPI_SUM, MPI_MAX};
    EACH_ROUND {
        void *roots[2] = {0}, *leaves[2] = {0};
        for (int i = 0; i < 2; i++) {
            for (int point = 0; point < 3; point++) values[i][point] = (PetscReal)below(100);
            if (rank == 0) roots[i] = values[i];
            if (rank == 1) leaves[i] = (void *)((uintptr_t)values[i] - FAR * sizeof(PetscReal));
            TRY(PetscSFBcastBegin(sf, MPIU_REAL, roots[i], leaves[i], ops[i]));
        }
        for (int i = 2; i--;) TRY(PetscSFBcastEnd(sf, MPIU_REAL, roots[i], leaves[i], ops[i]));
        digest(values, sizeof values);
    }
    TRY(PetscSFDestroy(&sf));
}

// PETSc reads the source and runs a rank's own edges in the begin, and combines the rest in the end.
void between_begin_and_end(void) {
    PetscSF forests[] = {random_forest(PETSC_COMM_WORLD, POINTS), random_forest(PETSC_COMM_WORLD, POINTS)};
    PetscScalar roots[POINTS], leaves[2][POINTS];
    EACH_ROUND {
        fill(roots, POINTS);
        for (int i = 0; i < 2; i++) {
            fill(leaves[i], POINTS);
            TRY(PetscSFReduceBegin(forests[i], MPIU_SCALAR, leaves[i], roots, MPI_SUM));
            fill(leaves[i], POINTS);
        }
        MPI_Barrier(PETSC_COMM_WORLD);
        for (int i = 0; i < 2; i++) {
            const int which = (i + rank) % 2;
            digest(roots, sizeof roots);
            for (int point = 0; point < POINTS; point++) roots[point] /= 3;
            TRY(PetscSFReduceEnd(forests[which], MPIU_SCALAR, leaves[which], roots, MPI_SUM));
        }
        digest(roots, sizeof roots);
    }
    for (int i = 0; i < 2; i++) TRY(PetscSFDestroy(&forests[i]));
}

// What -log_view adds up.
void message_counts(void) {
    PetscSF sf = random_forest(PETSC_COMM_WORLD, POINTS);
    const PetscLogDouble *counters[] = {&petsc_isend_ct, &petsc_isend_len, &petsc_irecv_ct, &petsc_irecv_len,
                                        &petsc_TotalFlops};
    exercise(sf);
    for (int i = 0; i < COUNT(counters); i++) digest(counters[i], sizeof *counters[i]);
    TRY(PetscSFDestroy(&sf));
}
