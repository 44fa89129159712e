// libsateen_petsc.so, which PETSc opens. It links neither PETSc nor MPI, so that it opens in any
// program and can say what is wrong. Only in the PETSc that it was built for does it open the body.

#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "describe.h"

#define BODY "libsateen_petsc_body.so"

// PETSc's own error call takes a communicator, whose type depends on the MPI.
__attribute__((format(printf, 1, 2))) static int refuse(const char *format, ...) {
    enum { PETSC_ERR_LIB = 76 };
    char cause[4 * DESCRIPTION_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fprintf(stderr, "sateen-petsc: %s\n", cause);
    return PETSC_ERR_LIB;
}

static int open_body(void) {
    Dl_info gate;
    char path[PATH_MAX + sizeof BODY];
    if (!dladdr((const void *)open_body, &gate) || !realpath(gate.dli_fname, path))
        return refuse("the plug-in cannot find its own file");
    strcpy(strrchr(path, '/') + 1, BODY);
    // It stays open, since MPI calls into it after PetscFinalize.
    void *body = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    int (*load)(void) = body ? dlsym(body, "sateen_petsc_load") : NULL;
    return load ? load() : refuse("%s\nKeep " BODY " in the same folder as libsateen_petsc.so.", dlerror());
}

// PETSc derives this name from the file's.
__attribute__((visibility("default"))) int PetscDLLibraryRegister_sateen_petsc(void) {
    char running[DESCRIPTION_BYTES];
    if (!describe_petsc(__builtin_return_address(0), running))
        strcpy(running, "a PETSc that is linked statically, or has no MPI");
    if (!strcmp(running, BUILT_FOR)) return open_body();
    return refuse("this plug-in was built for\n    %s\nbut the program runs\n    %s\n"
                  "Build one for it with `make petsc PETSC_DIR=DIR`.", BUILT_FOR, running);
}
