// A step of the build: prints the description of the PETSc that it is linked to.

#include <stdio.h>

#include "describe.h"

int PetscGetVersion(char *version, size_t bytes);

int main(void) {
    char description[DESCRIPTION_BYTES];
    if (describe_petsc((const void *)PetscGetVersion, description)) return puts(description) < 0;
    fputs("The plug-in needs a PETSc that was built as a shared library, over an MPI.\n", stderr);
    return 1;
}
