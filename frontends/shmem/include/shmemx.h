/* Sateen's extensions to OpenSHMEM: put, get and accumulate on any layout. */
#ifndef SATEEN_SHMEMX_H
#define SATEEN_SHMEMX_H

#include "shmem.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The type of a layout's elements. */
#define SHMEMX_UINT8 1
#define SHMEMX_INT16 2
#define SHMEMX_INT32 3
#define SHMEMX_INT64 4
#define SHMEMX_FLOAT 5
#define SHMEMX_DOUBLE 6
#define SHMEMX_INT8 7
#define SHMEMX_UINT16 8
#define SHMEMX_UINT32 9
#define SHMEMX_UINT64 10
#define SHMEMX_COMPLEXF 11

/* How an accumulate combines. */
#define SHMEMX_REPLACE 1
#define SHMEMX_SUM 2
#define SHMEMX_PROD 3
#define SHMEMX_MIN 4
#define SHMEMX_MAX 5
#define SHMEMX_AND 6
#define SHMEMX_OR 7
#define SHMEMX_XOR 8

/* Where elements lie, relative to an address. Counts, strides and displacements are in elements. Making
 * one is not collective, and threads may share it. */
typedef struct sateen_shmem_layout *shmemx_layout_t;

/* Blocks of `block` elements. Level i is counts[i] copies of the level below, strides[i] apart, and
 * level 0 is the innermost. */
shmemx_layout_t shmemx_layout_strided(int type, size_t block, size_t levels, const size_t *counts,
                                      const ptrdiff_t *strides);
/* The box of extents `subsizes`, with its corner at `starts`, in a C array of extents `sizes`. */
shmemx_layout_t shmemx_layout_subarray(int type, size_t dimensions, const size_t *sizes, const size_t *subsizes,
                                       const size_t *starts);
/* Block i has blocks[i] elements, or 1 if `blocks` is NULL, and begins at displacements[i]. */
shmemx_layout_t shmemx_layout_indexed(int type, size_t count, const size_t *blocks, const ptrdiff_t *displacements);
/* A layout may be destroyed as soon as a call on it has returned, even a nonblocking one. */
void shmemx_layout_destroy(shmemx_layout_t layout);

/* As shmem_ctx_putmem and its kin. The layouts have the same type and number of elements. One of them may
 * be NULL, for elements in a row. */
void shmemx_put(shmem_ctx_t ctx, void *dest, shmemx_layout_t dest_layout, const void *source,
                shmemx_layout_t source_layout, int pe);
void shmemx_put_nbi(shmem_ctx_t ctx, void *dest, shmemx_layout_t dest_layout, const void *source,
                    shmemx_layout_t source_layout, int pe);
void shmemx_get(shmem_ctx_t ctx, void *dest, shmemx_layout_t dest_layout, const void *source,
                shmemx_layout_t source_layout, int pe);
void shmemx_get_nbi(shmem_ctx_t ctx, void *dest, shmemx_layout_t dest_layout, const void *source,
                    shmemx_layout_t source_layout, int pe);

/* Combines `source` into the symmetric `dest`, and completes as a put does. The update of each element is
 * atomic against other accumulates, and against the atomics of that type. */
void shmemx_accumulate(shmem_ctx_t ctx, void *dest, shmemx_layout_t dest_layout, const void *source,
                       shmemx_layout_t source_layout, int op, int pe);
void shmemx_accumulate_nbi(shmem_ctx_t ctx, void *dest, shmemx_layout_t dest_layout, const void *source,
                           shmemx_layout_t source_layout, int op, int pe);

#ifdef __cplusplus
}
#endif

#endif
