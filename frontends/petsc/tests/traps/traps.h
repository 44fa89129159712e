// Programs that a plug-in could get wrong. Each prints digests of its results, which must be the same
// with and without the plug-in. They use PETSc's public interface alone.
#ifndef TRAPS_H
#define TRAPS_H

#include <petscsf.h>
#include <petscvec.h>
#include <stdint.h>

#define TRY(call) PetscCallAbort(PETSC_COMM_SELF, call)
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
// Often enough that a forest moves in the middle, with -sateen_move_after 2.
#define EACH_ROUND for (int round = 0; round < 4; round++)

enum { POINTS = 60 };

// In PETSC_COMM_WORLD.
extern int rank, size;

// The next of this rank's random numbers, below `limit`.
PetscInt below(PetscInt limit);
// Values whose sums depend on their order.
void fill(PetscScalar *values, PetscInt count);
void digest(const void *data, size_t bytes);
void digest_vector(Vec vector);
// Prints each rank's digest so far. Collective.
void report(const char *name);

// About half of `points` are leaves, and each points at any of any rank's `points` roots. No side is
// one block, which PETSc would send or receive in place, at a time that MPI picks.
void set_random_graph(PetscSF sf, PetscInt points);
PetscSF random_forest(MPI_Comm comm, PetscInt points);
void broadcast(PetscSF sf, MPI_Datatype unit, const void *roots, void *leaves, MPI_Op op);
void reduce(PetscSF sf, MPI_Datatype unit, const void *leaves, void *roots, MPI_Op op);
// Exchanges both ways on a forest of up to POINTS points, and digests the results.
void exercise(PetscSF sf);

void units_and_operations(void), arrays_that_alias(void), odd_arrays(void), between_begin_and_end(void);
void message_counts(void);
void repeated_leaves(void), remaps(void), new_graphs(void), derived_forests(void), communicators(void);
void opposite_orders(void), mpi_in_flight(void), waits_in_mpi(void), senders_run_ahead(void);

#endif
