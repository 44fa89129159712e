#include "describe.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

// Keeps a version's first clause, with single spaces, and nothing that a C string would misread.
static const char *first_clause(char *text) {
    char *end = text;
    for (const char *at = text; *at && !strchr(",\n", *at); at++) {
        if (isalnum((unsigned char)*at) || strchr(".-_+()", *at)) *end++ = *at;
        else if (end != text && end[-1] != ' ') *end++ = ' ';
    }
    if (end != text && end[-1] == ' ') end--;
    *end = 0;
    return text;
}

static bool describe_library(void *library, const char *path, char *description) {
    int (*get_version)(char *, size_t) = dlsym(library, "PetscGetVersion");
    int (*find_type)(const char *, int *, void *) = dlsym(library, "PetscDataTypeFromString");
    int (*get_size)(int, size_t *) = dlsym(library, "PetscDataTypeGetSize");
    const char *const *type_names = dlsym(library, "PetscDataTypes");
    int (*get_mpi)(char *, int *) = dlsym(library, "MPI_Get_library_version");
    if (!get_version || !find_type || !get_size || !type_names || !get_mpi) return false;

    // MPI_MAX_LIBRARY_VERSION_STRING is at most 8192 in the known MPIs.
    static char mpi[1 << 16];
    char version[256];
    int scalar, index, length;
    int64_t found; // a PetscBool, whose size depends on the version
    size_t scalar_bytes, index_bytes;
    struct stat file;
    if (get_version(version, sizeof version) || get_mpi(mpi, &length) || stat(path, &file)) return false;
    if (find_type("scalar", &scalar, &found) || get_size(scalar, &scalar_bytes)) return false;
    if (find_type("int", &index, &found) || get_size(index, &index_bytes)) return false;
    // Options of a build change its private structures. No call of every version gives them, but
    // they change the library's size too.
    snprintf(description, DESCRIPTION_BYTES,
             "%.200s (%zu-bit %s scalars, %zu-bit indices, a library of %jd bytes) on %.200s",
             first_clause(version), 8 * scalar_bytes, strcmp(type_names[scalar], "COMPLEX") ? "real" : "complex",
             8 * index_bytes, (intmax_t)file.st_size, first_clause(mpi));
    return true;
}

bool describe_petsc(const void *address, char description[DESCRIPTION_BYTES]) {
    Dl_info place;
    void *library = dladdr(address, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library) return false;
    bool described = describe_library(library, place.dli_fname, description);
    dlclose(library);
    return described;
}
