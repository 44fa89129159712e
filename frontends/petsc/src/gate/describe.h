// Tells one PETSc and its MPI from another, without the headers of either.
#ifndef DESCRIBE_H
#define DESCRIBE_H

#include <stdbool.h>

enum { DESCRIPTION_BYTES = 1024 };

// Describes the loaded PETSc whose code is at `address`, in letters, digits and plain punctuation.
// It fails if that is no shared library of PETSc over an MPI. Neither needs to be initialised.
bool describe_petsc(const void *address, char description[DESCRIPTION_BYTES]);

#endif
