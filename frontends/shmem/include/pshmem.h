/* The profiling interface: each function of shmem.h under its name with a p in front. A tool defines
 * the usual name, and calls this one. */
#ifndef SATEEN_PSHMEM_H
#define SATEEN_PSHMEM_H

#include "shmem.h"

#define SHMEM__TWIN(R, name, parameters) SHMEM__PROTOTYPE(R, p##name, parameters)
#define SHMEM__DECLARE_TWIN(R, name, operation, T, Z, parameters, arguments) \
    SHMEM__PROTOTYPE(R, pshmem##name, parameters)
#define SHMEM__DECLARE_TWIN_CTX(R, name, operation, T, Z, parameters, arguments) \
    SHMEM__PROTOTYPE(R, pshmem##name, parameters) \
    SHMEM__PROTOTYPE(R, pshmem_ctx##name, (shmem_ctx_t ctx, SHMEM__LIST parameters))

#ifdef __cplusplus
extern "C" {
#endif
SHMEM__UNTYPED(SHMEM__TWIN)
SHMEM__TYPED_ROWS(SHMEM__DECLARE_TWIN)
SHMEM__UNNAMED_ROWS(SHMEM__DECLARE_TWIN)
#ifdef __cplusplus
}
#endif

#endif
