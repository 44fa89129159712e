// Sateen: one-sided communication for scattered data.
//
// - A call that returns a status gives 0 on success. After any other value sateen_last_error()
//   says why; the call has changed nothing, its outputs included, and the job goes on.
// - Counts, strides and displacements are in elements unless a name or a comment says bytes.
//   Offsets into windows are in bytes. Ranks count from 0 in the team of the window or call.
// - A buffer or an array may be NULL when the call needs none of it. Buffers are host memory.
// - Any thread may make any call, but only one at a time uses a request or a team's collectives.

#ifndef SATEEN_H
#define SATEEN_H

// Generated from src/c/ by `UPDATE_HEADER=1 cargo test --test header`.

#include <stddef.h>
#include <stdint.h>

// The status of a call that succeeded. Later versions may add to the errors below.
#define SATEEN_SUCCESS 0

// An argument is invalid in itself: a null pointer, an unknown constant, an overflowing type.
#define SATEEN_ERROR_ARGUMENT 1

// The rank is not in the team.
#define SATEEN_ERROR_RANK 2

// An access lies outside its window or buffer.
#define SATEEN_ERROR_BOUNDS 3

// Two sides disagree: in primitive, in element count, or in a collective call.
#define SATEEN_ERROR_MISMATCH 4

// The provider or the window's atomicity mechanism cannot do this exactly.
#define SATEEN_ERROR_UNSUPPORTED 5

// A SATEEN_* environment variable is misspelt or has a bad value.
#define SATEEN_ERROR_SETTING 6

// The launcher cannot be joined.
#define SATEEN_ERROR_LAUNCHER 7

// libfabric is missing or reported a failure.
#define SATEEN_ERROR_FABRIC 8

// A peer is dead or unreachable; sateen_last_error_peer names it.
#define SATEEN_ERROR_PEER_FAILED 9

// An earlier failure left the window, team or forest unusable.
#define SATEEN_ERROR_POISONED 10

// The system refused memory, a descriptor or a thread.
#define SATEEN_ERROR_SYSTEM 11

// A peer sent something that breaks the protocol.
#define SATEEN_ERROR_PROTOCOL 12

// The job, window or region is gone.
#define SATEEN_ERROR_CLOSED 13

// A bug in Sateen. The call may have done a part of its work.
#define SATEEN_ERROR_INTERNAL 255

// A window flag: allow more than the host's memory, of which little will be touched.
#define SATEEN_WINDOW_SPARSE 1

// A window flag: give up program order on the same bytes; fences, flushes and signals still order.
#define SATEEN_WINDOW_RELAXED_ORDER 2

// A window flag, and the default atomicity: locks, for every primitive, operation and alignment.
#define SATEEN_WINDOW_ATOMICITY_LOCKS 4

// A window flag: the CPU's lock-free instructions, on aligned elements of at most 8 bytes.
#define SATEEN_WINDOW_ATOMICITY_WORDS 8

// A window flag: the libfabric provider's atomics, on aligned elements, for what they do exactly.
#define SATEEN_WINDOW_ATOMICITY_PROVIDER 16

// An ordered set of ranks. All members call its collectives in the same order. If they disagree
// on a call, or one passes a bad argument, all get an error and the team stays usable.
typedef struct sateen_team sateen_team;

// Where data lie: an ordered list of blocks of one primitive, at offsets from a base. Blocks may
// come in any order, repeat, be empty or be unaligned. A type needs no job and no commit step,
// keeps none of the arrays it was made from, and may be freed as soon as any call returns.
typedef struct sateen_type sateen_type;

// A handle to one piece of memory at each rank of a team, bound to a context. One context's
// operations on the same bytes take effect in program order. Accumulates and scalar atomics on an
// element are atomic against each other; puts are not.
typedef struct sateen_window sateen_window;

// The type of a layout's elements: SATEEN_U8 and the constants after it.
typedef uint32_t sateen_primitive;

// How an operand combines with the value at a target: SATEEN_REPLACE and the constants after it.
typedef uint32_t sateen_op;

// uint8_t
#define SATEEN_U8 1

// int16_t
#define SATEEN_I16 2

// int32_t
#define SATEEN_I32 3

// int64_t
#define SATEEN_I64 4

// float
#define SATEEN_F32 5

// double
#define SATEEN_F64 6

// int8_t
#define SATEEN_I8 7

// uint16_t
#define SATEEN_U16 8

// uint32_t
#define SATEEN_U32 9

// uint64_t
#define SATEEN_U64 10

// float _Complex: two floats, the real part first.
#define SATEEN_C32 11

// double _Complex: two doubles, the real part first.
#define SATEEN_C64 12

// Stores the operand.
#define SATEEN_REPLACE 1

// Adds. Integers wrap.
#define SATEEN_SUM 2

// Multiplies. Integers wrap.
#define SATEEN_PROD 3

// Keeps the smaller, and NaN if either is NaN. Not for complex numbers.
#define SATEEN_MIN 4

// Keeps the larger, and NaN if either is NaN. Not for complex numbers.
#define SATEEN_MAX 5

// Bitwise and, of integers.
#define SATEEN_BIT_AND 6

// Bitwise or, of integers.
#define SATEEN_BIT_OR 7

// Bitwise exclusive or, of integers.
#define SATEEN_BIT_XOR 8

// 1 if both integers are non-zero, or else 0.
#define SATEEN_LOGICAL_AND 9

// 1 if either integer is non-zero, or else 0.
#define SATEEN_LOGICAL_OR 10

// 1 if exactly one integer is non-zero, or else 0.
#define SATEEN_LOGICAL_XOR 11

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Why this thread's last failed call failed; empty if none has. The text stays valid until the
// thread's next failure.
const char *sateen_last_error(void);

// The rank, in the whole job, whose death caused this thread's last failure; otherwise -1.
int sateen_last_error_peer(void);

// Joins the job that `sateen run`, mpiexec, mpirun or srun started; without a launcher, a job of
// one rank. Collective, and possible once per process under a launcher.
int sateen_init(struct sateen_team **world);

// Completes every operation, waits for all ranks, leaves the job and frees `world`. Collective.
// The job is over for this rank even if a peer has failed. Other handles can still be freed.
int sateen_finalize(struct sateen_team *world);

// This process's rank in the team, from 0; -1 for a null team.
int sateen_team_rank(const struct sateen_team *team);

// The number of ranks; -1 for a null team.
int sateen_team_size(const struct sateen_team *team);

// Returns once every member has called it. Collective. It completes no operation: flush first.
int sateen_barrier(struct sateen_team *team);

// `count` elements in a row.
int sateen_type_contiguous(size_t count, sateen_primitive primitive, struct sateen_type **out);

// `count` blocks of `block` elements, whose starts are `stride` elements apart.
int sateen_type_vector(size_t count,
                       size_t block,
                       int64_t stride,
                       sateen_primitive primitive,
                       struct sateen_type **out);

// As sateen_type_vector, with the stride in bytes. Blocks are still in elements.
int sateen_type_vector_bytes(size_t count,
                             size_t block,
                             int64_t stride,
                             sateen_primitive primitive,
                             struct sateen_type **out);

// `count` blocks; block i has `blocks[i]` elements, from element `displacements[i]`.
int sateen_type_indexed(size_t count,
                        const size_t *blocks,
                        const int64_t *displacements,
                        sateen_primitive primitive,
                        struct sateen_type **out);

// As sateen_type_indexed, with the displacements in bytes. Blocks are still in elements.
int sateen_type_indexed_bytes(size_t count,
                              const size_t *blocks,
                              const int64_t *displacements,
                              sateen_primitive primitive,
                              struct sateen_type **out);

// `count` blocks of `block` elements; block i starts at element `displacements[i]`.
int sateen_type_indexed_block(size_t count,
                              size_t block,
                              const int64_t *displacements,
                              sateen_primitive primitive,
                              struct sateen_type **out);

// As sateen_type_indexed_block, with the displacements in bytes. Blocks are still in elements.
int sateen_type_indexed_block_bytes(size_t count,
                                    size_t block,
                                    const int64_t *displacements,
                                    sateen_primitive primitive,
                                    struct sateen_type **out);

// A block of `block` elements, repeated `counts[level]` times, `strides[level]` elements apart,
// at each of `levels` levels, the innermost first.
int sateen_type_strided(size_t levels,
                        size_t block,
                        const size_t *counts,
                        const int64_t *strides,
                        sateen_primitive primitive,
                        struct sateen_type **out);

// As sateen_type_strided, with the strides in bytes. Blocks are still in elements.
int sateen_type_strided_bytes(size_t levels,
                              size_t block,
                              const size_t *counts,
                              const int64_t *strides,
                              sateen_primitive primitive,
                              struct sateen_type **out);

// The box of `subsizes` at `starts` in an array of `sizes`, whose last dimension varies fastest.
int sateen_type_subarray(size_t dims,
                         const size_t *sizes,
                         const size_t *subsizes,
                         const size_t *starts,
                         sateen_primitive primitive,
                         struct sateen_type **out);

// As sateen_type_subarray, with the first dimension varying fastest. Starts still count from 0.
int sateen_type_subarray_fortran(size_t dims,
                                 const size_t *sizes,
                                 const size_t *subsizes,
                                 const size_t *starts,
                                 sateen_primitive primitive,
                                 struct sateen_type **out);

// Frees a type, even one that unfinished operations use. A null pointer is ignored.
void sateen_type_free(struct sateen_type *type);

// Copies the elements of `type` at `source` to the front of `packed`, in the type's order.
int sateen_pack(const void *source,
                const struct sateen_type *type,
                void *packed,
                size_t packed_bytes);

// The reverse of sateen_pack. The gaps between the blocks are never written.
int sateen_unpack(const void *packed,
                  size_t packed_bytes,
                  void *target,
                  const struct sateen_type *type);

// Allocates `bytes` of zeroed, page-aligned memory at each rank, and gives this rank's in `base`.
// Collective. Sizes may differ by rank, and may be 0. All ranks pass the same SATEEN_WINDOW_*
// flags; 0 gives the defaults.
int sateen_window_allocate(struct sateen_team *team,
                           size_t bytes,
                           uint64_t flags,
                           void **base,
                           struct sateen_window **out);

// Completes all operations on the window, closes it and frees the handle. Collective.
int sateen_window_free(struct sateen_window *window);

// A blocking put.
int sateen_put(struct sateen_window *window,
               const void *origin,
               const struct sateen_type *origin_type,
               int rank,
               size_t offset,
               const struct sateen_type *target_type);

// A blocking get.
int sateen_get(struct sateen_window *window,
               void *origin,
               const struct sateen_type *origin_type,
               int rank,
               size_t offset,
               const struct sateen_type *target_type);

// A blocking accumulate.
int sateen_accumulate(struct sateen_window *window,
                      const void *origin,
                      const struct sateen_type *origin_type,
                      int rank,
                      size_t offset,
                      const struct sateen_type *target_type,
                      sateen_op op);

// Combines `operand` into the element at byte `offset` of `rank`, and gives its previous value.
int sateen_fetch_op(struct sateen_window *window,
                    const void *operand,
                    void *previous,
                    sateen_primitive primitive,
                    int rank,
                    size_t offset,
                    sateen_op op);

// Waits until the context's earlier operations on the piece of `rank` are applied there. After
// that and a barrier, the owner sees them with plain loads.
int sateen_flush(struct sateen_window *window, int rank);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* SATEEN_H */
