// Sateen: one-sided communication for scattered data.
//
// - A call that returns a status gives 0 on success. After any other value sateen_last_error()
//   says why; the call has changed nothing, its outputs included, and the job goes on.
// - A free, a detach or sateen_finalize consumes a handle that it accepts, whatever its status.
// - Counts, strides and displacements are in elements unless a name or a comment says bytes.
//   Offsets into windows are in bytes. Ranks count from 0 in the team of the window or call.
// - A buffer or an array may be NULL when the call needs none of it. Buffers are host memory.
// - Each family of constants has a range of its own, so that swapped arguments are refused.
// - Any thread may make any call, but only one at a time uses a request or a team's collectives.

#ifndef SATEEN_H
#define SATEEN_H

// Generated from capi/ by `UPDATE_HEADER=1 cargo test --test header`.

#include <stddef.h>
#include <stdint.h>

#define SATEEN_VERSION_MAJOR 0
#define SATEEN_VERSION_MINOR 2
#define SATEEN_VERSION_PATCH 0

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

// The provider, the atomicity mechanism or the device cannot do this exactly, or there is no such
// device.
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

// A kernel does not compile, or a device's driver reported a failure.
#define SATEEN_ERROR_DEVICE 14

// A wait was given up at the deadline of sateen_set_deadline.
#define SATEEN_ERROR_TIMED_OUT 15

// A bug in Sateen. The call may have done a part of its work.
#define SATEEN_ERROR_INTERNAL 255

// The colour of a member that joins no team in a split.
#define SATEEN_NO_COLOUR -1

// A window flag: allow more than the host's memory, of which little will be touched.
#define SATEEN_WINDOW_SPARSE 67108865

// A window flag: give up program order on the same bytes; fences, flushes and signals still order.
#define SATEEN_WINDOW_RELAXED_ORDER 134217730

// A window flag, and the default atomicity: locks, for every primitive, operation and alignment.
#define SATEEN_WINDOW_ATOMICITY_LOCKS 268435460

// A window flag: the CPU's lock-free instructions, on aligned elements of at most 8 bytes.
#define SATEEN_WINDOW_ATOMICITY_WORDS 536870920

// A window flag: the libfabric provider's atomics, on aligned elements, for what they do exactly.
#define SATEEN_WINDOW_ATOMICITY_PROVIDER 1073741840

// Defined since the header has sateen_forest_start and its kin.
#define SATEEN_HAS_FOREST_START 1

// A flag of sateen_forest_start: the sources are free on return, at the price of copying long
// messages. What the neighbours send then lands only inside the wait.
#define SATEEN_START_FREE_SOURCES 2098176

// A halo's first axis wraps around.
#define SATEEN_HALO_PERIODIC_0 4194336

// Its second axis does.
#define SATEEN_HALO_PERIODIC_1 8388672

// Its third axis does.
#define SATEEN_HALO_PERIODIC_2 16777344

// A halo fills the ghosts across edges and corners too, not only those across faces.
#define SATEEN_HALO_BOX 33554688

// The first index of a halo's arrays varies fastest, as in Fortran, and not the last.
#define SATEEN_HALO_COLUMN_MAJOR 1049088

// Device memory that Sateen allocated.
typedef struct sateen_buffer sateen_buffer;

// A rank's elements, in sets. No two elements of a set have a target in common, so threads or
// vector lanes may add a set's contributions at the same time. The interior sets come first and
// touch no ghost; the others wait for the exchange.
typedef struct sateen_colouring sateen_colouring;

// An independent stream of operations, with its own lock, rings and fabric endpoint. Order, fences
// and flushes hold within one context; atomicity holds across all.
typedef struct sateen_context sateen_context;

// For each of this rank's leaves, the root that it copies, on this rank or another. Roots and
// leaves are points of ordinary arrays, each of `width` values in a row.
//
// Two ranks are neighbours if a leaf of either points at the other. Neighbours make the same
// exchanges in the same order, and wait for nobody else. A root meets the leaves of its own rank
// first, then the others' by ascending rank, so float results have the same bits on every run.
//
// If a rank passes a bad argument, its neighbours fail too, with their targets partly combined. If
// neighbours disagree, or one dies or frees the forest early, every later exchange fails.
typedef struct sateen_forest sateen_forest;

// A structured grid of any number of dimensions, cut into one box for each rank. A rank's array
// holds its box and the ghosts around it. Ranks are numbered as in MPI_Cart_create: the last axis
// varies fastest.
typedef struct sateen_grid sateen_grid;

// A compiled kernel, for any queue of one device.
typedef struct sateen_kernel sateen_kernel;

// For each neighbour, a type of what to send it, and one of where its data combine. Types may
// overlap and differ in size, and a rank may be its own neighbour. The send buffer acts as the
// leaves of a forest and the receive buffer as its roots, with the same order and the same errors.
typedef struct sateen_neighbourhood sateen_neighbourhood;

// A CUDA stream or an OpenCL command queue, which orders work on one device. What is made from it
// goes on working after it is freed.
typedef struct sateen_queue sateen_queue;

// Memory of this rank that others reach through its sateen_region_handle.
typedef struct sateen_region sateen_region;

// A nonblocking operation. It is finished when it no longer needs its origin buffers; a put or an
// accumulate still needs a flush. The test or wait that finds it finished frees it, sets the
// caller's variable to NULL and returns the operation's status. NULL counts as finished.
typedef struct sateen_request sateen_request;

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

// Puts the `bytes` at `mine` of every rank into `all`, in rank order. Returns 0 on success.
typedef int (*sateen_all_gather_callback)(const void *mine, size_t bytes, void *all, void *user);

// A level of the machine's hierarchy: a SATEEN_LEVEL_* constant.
typedef uint32_t sateen_level;

// The type of a layout's elements: SATEEN_U8 and the constants after it.
typedef uint32_t sateen_primitive;

// How an operand combines with the value at a target: SATEEN_REPLACE and the constants after it.
typedef uint32_t sateen_op;

// Who gets which result of a reduction: a SATEEN_REDUCTION_* constant.
typedef uint32_t sateen_reduction;

// Makes each of the `count` elements of `earlier` the combination of itself and that of `later`. It
// must be associative, and may make no collective call.
typedef void (*sateen_combine_function)(void *earlier, const void *later, size_t count, void *user);

// The threads whose waits call an idle hook: a SATEEN_IDLE_* constant.
typedef uint32_t sateen_idle_threads;

// Lets another runtime make progress. It does not block, nor make a collective call or an exchange.
typedef void (*sateen_idle_hook)(void *user);

// Something that a rank counts: a SATEEN_COUNTER_* constant.
typedef uint32_t sateen_counter;

// One argument of a kernel.
typedef struct {
  // The address of a number; or a CUDA pointer or cl_mem itself.
  const void *value;
  // The size of the number; or 0 for device memory.
  size_t bytes;
} sateen_argument;

// Names a region within its job. Any message, put or collective can carry it.
typedef struct {
  uint8_t bytes[32];
} sateen_region_handle;

// Whom a lock admits: a SATEEN_LOCK_* constant.
typedef uint32_t sateen_lock_mode;

// How a word is compared with a value: SATEEN_EQUAL and the constants after it.
typedef uint32_t sateen_comparison;

// What a leaf points at: a rank of the team, and a point in that rank's array of roots.
typedef struct {
  int64_t rank;
  int64_t index;
} sateen_root;

// Names an exchange from its start to its wait, or from its begin to its end, on its own forest. A
// start keeps both arrays until the wait. A begin reads its source, which is then free, and its end
// takes the target. Neither waits. Neighbours start and begin exchanges in the same order, and each
// may finish them in any. It is never 0, and another forest refuses it.
typedef uint64_t sateen_exchange;

// Which exchange: a SATEEN_EXCHANGE_* constant.
typedef uint32_t sateen_exchange_kind;

// One source of an exchange and its target.
typedef struct {
  // The type of the values.
  sateen_primitive primitive;
  // How they combine into the target.
  sateen_op op;
  // The values in a point.
  size_t width;
  // What is read.
  const void *source;
  // What is written.
  void *target;
} sateen_forest_arrays;

// Ranks on one host.
#define SATEEN_LEVEL_HOST 1399297

// Ranks on one NUMA node of one host.
#define SATEEN_LEVEL_NUMA_NODE 1399298

// As sateen_all_reduce.
#define SATEEN_REDUCTION_ALL 1595905

// As sateen_reduce.
#define SATEEN_REDUCTION_ROOT 1595906

// As sateen_scan.
#define SATEEN_REDUCTION_SCAN 1595907

// As sateen_exclusive_scan.
#define SATEEN_REDUCTION_EXCLUSIVE_SCAN 1595908

// All of the program's, perhaps at once.
#define SATEEN_IDLE_ALL_THREADS 1530369

// The one that set the hook.
#define SATEEN_IDLE_CALLER 1530370

// The one that set the hook, and only while the others are the idle helpers of libraries.
#define SATEEN_IDLE_ALONE 1530371

// Operations that took the direct path, through shared memory.
#define SATEEN_COUNTER_DIRECT_OPERATIONS 1464833

// The bytes of those operations.
#define SATEEN_COUNTER_DIRECT_BYTES 1464834

// Operations that took the native path, the provider's own writes and reads.
#define SATEEN_COUNTER_NATIVE_OPERATIONS 1464835

// The bytes of those operations.
#define SATEEN_COUNTER_NATIVE_BYTES 1464836

// Operations that took the packed path, in chunks that the owner applies.
#define SATEEN_COUNTER_PACKED_OPERATIONS 1464837

// The bytes of those operations.
#define SATEEN_COUNTER_PACKED_BYTES 1464838

// Operations that took the path of the provider's own atomics.
#define SATEEN_COUNTER_PROVIDER_ATOMIC_OPERATIONS 1464839

// The bytes of those operations.
#define SATEEN_COUNTER_PROVIDER_ATOMIC_BYTES 1464840

// Messages sent: requests, replies, and those of collectives and forests.
#define SATEEN_COUNTER_MESSAGES 1464841

// Segment lists handed to the provider as writes, reads or atomics.
#define SATEEN_COUNTER_PROVIDER_OPERATIONS 1464842

// Long lists sent to a target's cache.
#define SATEEN_COUNTER_LISTS_SENT 1464843

// Collectives, among them those that start the job and that make and free objects.
#define SATEEN_COUNTER_COLLECTIVES 1464844

// The bytes of their data.
#define SATEEN_COUNTER_COLLECTIVE_BYTES 1464845

// Exchanges begun on forests and neighbourhoods.
#define SATEEN_COUNTER_EXCHANGES 1464846

// The bytes of their sources that were bound for other ranks.
#define SATEEN_COUNTER_EXCHANGE_BYTES 1464847

// The time that calls have waited, summed over threads.
#define SATEEN_COUNTER_WAITED_NANOSECONDS 1464848

// uint8_t
#define SATEEN_U8 1137153

// int16_t
#define SATEEN_I16 1137154

// int32_t
#define SATEEN_I32 1137155

// int64_t
#define SATEEN_I64 1137156

// float
#define SATEEN_F32 1137157

// double
#define SATEEN_F64 1137158

// int8_t
#define SATEEN_I8 1137159

// uint16_t
#define SATEEN_U16 1137160

// uint32_t
#define SATEEN_U32 1137161

// uint64_t
#define SATEEN_U64 1137162

// float _Complex: two floats, the real part first.
#define SATEEN_C32 1137163

// double _Complex: two doubles, the real part first.
#define SATEEN_C64 1137164

// Stores the operand.
#define SATEEN_REPLACE 1202689

// Adds. Integers wrap.
#define SATEEN_SUM 1202690

// Multiplies. Integers wrap.
#define SATEEN_PROD 1202691

// Keeps the smaller, and NaN if either is NaN. Not for complex numbers.
#define SATEEN_MIN 1202692

// Keeps the larger, and NaN if either is NaN. Not for complex numbers.
#define SATEEN_MAX 1202693

// Bitwise and, of integers.
#define SATEEN_BIT_AND 1202694

// Bitwise or, of integers.
#define SATEEN_BIT_OR 1202695

// Bitwise exclusive or, of integers.
#define SATEEN_BIT_XOR 1202696

// 1 if both integers are non-zero, or else 0.
#define SATEEN_LOGICAL_AND 1202697

// 1 if either integer is non-zero, or else 0.
#define SATEEN_LOGICAL_OR 1202698

// 1 if exactly one integer is non-zero, or else 0.
#define SATEEN_LOGICAL_XOR 1202699

// Any number of sharers.
#define SATEEN_LOCK_SHARED 1333761

// One holder alone.
#define SATEEN_LOCK_EXCLUSIVE 1333762

// word == value
#define SATEEN_EQUAL 1268225

// word != value
#define SATEEN_NOT_EQUAL 1268226

// word > value
#define SATEEN_GREATER 1268227

// word >= value
#define SATEEN_AT_LEAST 1268228

// word < value
#define SATEEN_LESS 1268229

// word <= value
#define SATEEN_AT_MOST 1268230

// Joined by | to SATEEN_MIN, SATEEN_MAX or SATEEN_REPLACE in a forest's broadcast or reduce, it
// makes each value a `struct { TYPE value; int64_t location; }`. The extreme value wins, and of
// equal ones the lowest location. NaN beats every number.
#define SATEEN_WITH_LOCATION (1 << 21)

// As sateen_forest_broadcast.
#define SATEEN_EXCHANGE_BROADCAST 1661441

// As sateen_forest_reduce.
#define SATEEN_EXCHANGE_REDUCE 1661442

// As sateen_forest_gather.
#define SATEEN_EXCHANGE_GATHER 1661443

// As sateen_forest_scatter.
#define SATEEN_EXCHANGE_SCATTER 1661444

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
int sateen_init(sateen_team **world);

// Makes a job of `size` processes that can already talk. Collective. `all_gather` is called a few
// times, with `user`, before this returns. sateen_mpi.h makes a job of an MPI communicator so.
int sateen_init_all_gather(int rank,
                           int size,
                           sateen_all_gather_callback all_gather,
                           void *user,
                           sateen_team **world);

// As sateen_init_all_gather or, if `all_gather` is NULL, as sateen_init, for a library that has
// options of its own. No SATEEN_* variable is read: setting `names[i]` has `values[i]`, and the
// others their defaults. A bad name or value fails the call on every rank.
int sateen_init_with_settings(size_t count,
                              const char *const *names,
                              const char *const *values,
                              int rank,
                              int size,
                              sateen_all_gather_callback all_gather,
                              void *user,
                              sateen_team **world);

// Completes every operation, waits for all ranks, leaves the job and frees `world`. Collective.
// The job is over for this rank even if a peer has failed. Free windows and forests before it.
int sateen_finalize(sateen_team *world);

// Serves other ranks and advances this one's operations, once, without waiting. Only
// SATEEN_PROGRESS=manual needs it.
int sateen_progress(sateen_team *team);

// Ends every rank of the job, and the launcher, with this exit status, which may be 0. Any one rank
// may call it, from any thread and with any team. It never returns: with a NULL team, as after a
// failed start, it exits this process alone. A status such as 256, whose low 8 bits are 0, becomes 1.
void sateen_abort(const sateen_team *team,
                  int status);

// This process's rank in the team, from 0; -1 for a null team.
int sateen_team_rank(const sateen_team *team);

// The number of ranks; -1 for a null team.
int sateen_team_size(const sateen_team *team);

// Gives the rank in the whole job of the member `rank`.
int sateen_team_world_rank(const sateen_team *team, int rank, int *world_rank);

// Gives the rank in the team of a rank of the whole job, or -1 if that is not a member.
int sateen_team_rank_of(const sateen_team *team, int world_rank, int *rank);

// Makes the team of `count` of the `ranks` of `parent`, in that order, as MPI_Comm_create_group
// makes a communicator. Collective over them alone, with the same list and `tag`; the others do not
// call. Calls that threads make at the same time need different tags, in the whole job.
int sateen_team_from_ranks(sateen_team *parent,
                           size_t count,
                           const int *ranks,
                           uint32_t tag,
                           sateen_team **out);

// Splits the team into one for each colour from 0, ordered by key and then by present rank.
// Collective. SATEEN_NO_COLOUR gives NULL.
int sateen_team_split(sateen_team *team, int64_t colour, int64_t key, sateen_team **out);

// Gives the members that share this rank's host or NUMA node, in their present order. Collective.
int sateen_team_split_by(sateen_team *team, sateen_level level, sateen_team **out);

// Gives the team of the first member on each host or NUMA node, and NULL to the others.
// Collective.
int sateen_team_leaders(sateen_team *team, sateen_level level, sateen_team **out);

// Frees a team other than the whole job's. Not collective. Its windows and forests go on working.
int sateen_team_free(sateen_team *team);

// Returns once every member has called it. Collective. It completes no operation: flush first.
int sateen_barrier(sateen_team *team);

// Copies `bytes` at `data` from the member `root` to all the others. Collective.
int sateen_broadcast(sateen_team *team, void *data, size_t bytes, int root);

// Puts the `bytes` at `mine` of every member into `all`, in rank order. Collective. `mine` may lie
// inside `all`.
int sateen_all_gather(sateen_team *team, const void *mine, size_t bytes, void *all);

// As sateen_all_gather, where member r gives `sizes[r]` bytes. The parts lie in `all` with no gaps.
int sateen_all_gather_unequal(sateen_team *team, const void *mine, void *all, const size_t *sizes);

// Puts the `bytes` at `mine` of every member into `all` at the member `root`, in rank order and
// with no gaps. Collective. Member r gives `sizes[r]` bytes; with NULL, all give as many. Only the
// root's `all` and `sizes` are used, and its `mine` may lie inside `all`.
int sateen_gather(sateen_team *team,
                  const void *mine,
                  size_t bytes,
                  void *all,
                  const size_t *sizes,
                  int root);

// The reverse of sateen_gather.
int sateen_scatter(sateen_team *team,
                   const void *all,
                   const size_t *sizes,
                   void *mine,
                   size_t bytes,
                   int root);

// `source` and `target` have one part of `bytes` for each member, and do not overlap. Each part
// of the source goes to its member, where it becomes this rank's part of the target. Collective.
int sateen_all_to_all(sateen_team *team, const void *source, size_t bytes, void *target);

// As sateen_all_to_all, where the parts for member r have `sent[r]` and `received[r]` bytes.
int sateen_all_to_all_unequal(sateen_team *team,
                              const void *source,
                              const size_t *sent,
                              void *target,
                              const size_t *received);

// Combines all members' `count` elements at `data` one by one, and leaves the result in each.
// Collective. Float results have the same bits on every member.
int sateen_all_reduce(sateen_team *team,
                      void *data,
                      size_t count,
                      sateen_primitive primitive,
                      sateen_op op);

// As sateen_all_reduce, but only the `data` of the member `root` are written.
int sateen_reduce(sateen_team *team,
                  void *data,
                  size_t count,
                  sateen_primitive primitive,
                  sateen_op op,
                  int root);

// Leaves in each member's `data` the combination of those of the ranks up to its own. Collective.
int sateen_scan(sateen_team *team,
                void *data,
                size_t count,
                sateen_primitive primitive,
                sateen_op op);

// As sateen_scan, without a member's own. Rank 0's `data` stay as they are.
int sateen_exclusive_scan(sateen_team *team,
                          void *data,
                          size_t count,
                          sateen_primitive primitive,
                          sateen_op op);

// Any of those four, by the caller's `function` on elements of `size` bytes. It meets the members'
// elements in rank order, unless `commutes` is not 0, which makes long reductions faster. `root`
// matters only to SATEEN_REDUCTION_ROOT.
int sateen_reduce_with(sateen_team *team,
                       sateen_reduction kind,
                       void *data,
                       size_t count,
                       size_t size,
                       sateen_combine_function function,
                       void *user,
                       int commutes,
                       int root);

// Starts a barrier. It takes its turn among the team's collectives now, and goes on while the
// caller computes.
int sateen_start_barrier(sateen_team *team, sateen_request **request);

// Starts an all-reduce likewise. `data` belong to it until the request is finished, which also
// reports a bad argument.
int sateen_start_all_reduce(sateen_team *team,
                            void *data,
                            size_t count,
                            sateen_primitive primitive,
                            sateen_op op,
                            sateen_request **request);

// Sends each of `count` records of `size` bytes to the member `owners[i]`, and gives this rank's
// own: by ascending sender, and in each sender's order. Collective; it needs no set-up, and no
// member need know who sends to it.
//
// As with getline, `*received` is NULL or from malloc, with room for `*capacity` records. It is
// replaced if that is too little, and the caller frees it. It may not be `records`.
int sateen_sparse_exchange(sateen_team *team,
                           const void *records,
                           size_t count,
                           size_t size,
                           const int *owners,
                           void **received,
                           size_t *capacity,
                           size_t *received_count);

// Has the job's waits call `hook` with `user`, in place of any earlier one: about every millisecond
// or more often, once a wait has lasted 30 microseconds. NULL removes it. Not collective.
int sateen_set_idle_hook(sateen_team *team,
                         sateen_idle_threads threads,
                         sateen_idle_hook hook,
                         void *user);

// The version of the loaded library, as "MAJOR.MINOR.PATCH".
const char *sateen_version(void);

// Gives the name of the libfabric provider in use, or NULL if the job has not needed one. The text
// lives as long as `team`.
int sateen_provider(const sateen_team *team, const char **name);

// Gives this rank's count so far, over the whole job and all contexts. Threads that share one
// context may undercount the direct path, and any threads collectives and exchanges.
int sateen_read_counter(const sateen_team *team, sateen_counter counter, uint64_t *value);

// The bytes in one element; 0 for an unknown primitive.
size_t sateen_primitive_size(sateen_primitive primitive);

// The predefined type of `count` elements in a row, for use wherever a type is wanted. It takes no
// memory and needs no sateen_type_free. If an argument is bad, the call that gets the type says so.
sateen_type *sateen_type_of(size_t count, sateen_primitive primitive);

// `count` elements in a row.
int sateen_type_contiguous(size_t count, sateen_primitive primitive, sateen_type **out);

// `count` blocks of `block` elements, whose starts are `stride` elements apart.
int sateen_type_vector(size_t count,
                       size_t block,
                       int64_t stride,
                       sateen_primitive primitive,
                       sateen_type **out);

// As sateen_type_vector, with the stride in bytes. Blocks are still in elements.
int sateen_type_vector_bytes(size_t count,
                             size_t block,
                             int64_t stride,
                             sateen_primitive primitive,
                             sateen_type **out);

// `count` blocks; block i has `blocks[i]` elements, from element `displacements[i]`.
int sateen_type_indexed(size_t count,
                        const size_t *blocks,
                        const int64_t *displacements,
                        sateen_primitive primitive,
                        sateen_type **out);

// As sateen_type_indexed, with the displacements in bytes. Blocks are still in elements.
int sateen_type_indexed_bytes(size_t count,
                              const size_t *blocks,
                              const int64_t *displacements,
                              sateen_primitive primitive,
                              sateen_type **out);

// `count` blocks of `block` elements; block i starts at element `displacements[i]`.
int sateen_type_indexed_block(size_t count,
                              size_t block,
                              const int64_t *displacements,
                              sateen_primitive primitive,
                              sateen_type **out);

// As sateen_type_indexed_block, with the displacements in bytes. Blocks are still in elements.
int sateen_type_indexed_block_bytes(size_t count,
                                    size_t block,
                                    const int64_t *displacements,
                                    sateen_primitive primitive,
                                    sateen_type **out);

// A block of `block` elements, repeated `counts[level]` times, `strides[level]` elements apart,
// at each of `levels` levels, the innermost first.
int sateen_type_strided(size_t levels,
                        size_t block,
                        const size_t *counts,
                        const int64_t *strides,
                        sateen_primitive primitive,
                        sateen_type **out);

// As sateen_type_strided, with the strides in bytes. Blocks are still in elements.
int sateen_type_strided_bytes(size_t levels,
                              size_t block,
                              const size_t *counts,
                              const int64_t *strides,
                              sateen_primitive primitive,
                              sateen_type **out);

// The box of `subsizes` at `starts` in an array of `sizes`, whose last dimension varies fastest.
int sateen_type_subarray(size_t dims,
                         const size_t *sizes,
                         const size_t *subsizes,
                         const size_t *starts,
                         sateen_primitive primitive,
                         sateen_type **out);

// As sateen_type_subarray, with the first dimension varying fastest. Starts still count from 0.
int sateen_type_subarray_fortran(size_t dims,
                                 const size_t *sizes,
                                 const size_t *subsizes,
                                 const size_t *starts,
                                 sateen_primitive primitive,
                                 sateen_type **out);

// One field of each of `count` structs of `struct_bytes`: `block` elements, `offset_bytes` from the
// struct's start.
int sateen_type_field(size_t count,
                      size_t block,
                      size_t offset_bytes,
                      size_t struct_bytes,
                      sateen_primitive primitive,
                      sateen_type **out);

// The library's half of sateen_type_from_mpi in sateen_mpi.h, which programs call instead.
int sateen_type_import(size_t count, size_t words, const int64_t *description, sateen_type **out);

// Frees a type, even one that unfinished operations use. A null pointer or a predefined type is
// ignored.
void sateen_type_free(sateen_type *type);

// `count` copies of a type, whose bases are `stride` elements apart. It takes constant time, unless
// the type is an irregular list.
int sateen_type_repeat(const sateen_type *type, size_t count, int64_t stride, sateen_type **out);

// As sateen_type_repeat, with the stride in bytes.
int sateen_type_repeat_bytes(const sateen_type *type,
                             size_t count,
                             int64_t stride,
                             sateen_type **out);

// The same blocks, `displacement` elements further from the base.
int sateen_type_shift(const sateen_type *type, int64_t displacement, sateen_type **out);

// As sateen_type_shift, with the displacement in bytes.
int sateen_type_shift_bytes(const sateen_type *type, int64_t displacement, sateen_type **out);

// The same blocks with elements of SATEEN_U8, so that unlike types can be concatenated.
int sateen_type_as_bytes(const sateen_type *type, sateen_type **out);

// The blocks of each of `count` types in turn, all from one base. Each type is of `primitive`.
int sateen_type_concat(size_t count,
                       sateen_type *const *types,
                       sateen_primitive primitive,
                       sateen_type **out);

// Gives the primitive of the elements.
int sateen_type_primitive(const sateen_type *type, sateen_primitive *primitive);

// Gives the number of elements, counting a repeated one each time.
int sateen_type_elements(const sateen_type *type, size_t *elements);

// Gives the size of the packed data.
int sateen_type_size(const sateen_type *type, size_t *bytes);

// Gives the lowest byte touched and the one after the highest, relative to the base; 0 and 0 for
// an empty type.
int sateen_type_bounds(const sateen_type *type, int64_t *low, int64_t *high);

// Gives the number of blocks once neighbours are merged, and the offsets and lengths, in bytes, of
// as many as `capacity` holds.
int sateen_type_blocks(const sateen_type *type,
                       size_t capacity,
                       int64_t *offsets,
                       size_t *lengths,
                       size_t *count);

// Gives another handle to the same type, in constant time.
int sateen_type_clone(const sateen_type *type, sateen_type **out);

// Writes the type's versioned wire form to `buffer`, and gives its size. With a null buffer and a
// capacity of 0, only gives the size. A device type is written as a plain one.
int sateen_type_encode(const sateen_type *type, void *buffer, size_t capacity, size_t *bytes);

// Reads what sateen_type_encode wrote. Any bytes are safe to pass.
int sateen_type_decode(const void *buffer, size_t bytes, sateen_type **out);

// Copies the elements of `type` at `source` to the front of `packed`, in the type's order.
int sateen_pack(const void *source, const sateen_type *type, void *packed, size_t packed_bytes);

// The reverse of sateen_pack. The gaps between the blocks are never written.
int sateen_unpack(const void *packed, size_t packed_bytes, void *target, const sateen_type *type);

// As sateen_pack, for `count` elements from number `first`, so that a long type goes in pieces.
int sateen_pack_range(const void *source,
                      const sateen_type *type,
                      size_t first,
                      size_t count,
                      void *packed,
                      size_t packed_bytes);

// The reverse of sateen_pack_range.
int sateen_unpack_range(const void *packed,
                        size_t packed_bytes,
                        void *target,
                        const sateen_type *type,
                        size_t first,
                        size_t count);

// As sateen_unpack_range, combining into the target, not atomically. `scale` is NULL, or for
// SATEEN_SUM one element that multiplies each operand.
int sateen_unpack_accumulate(const void *packed,
                             size_t packed_bytes,
                             void *target,
                             const sateen_type *type,
                             size_t first,
                             size_t count,
                             sateen_op op,
                             const void *scale);

// Copies from one type to another in this process's memory, with no staging. The types agree in
// primitive and number of elements, and the two sides do not overlap. Either may be a device type;
// work on a device may then go on in its queue after the call.
int sateen_local_copy(const void *source,
                      const sateen_type *source_type,
                      void *target,
                      const sateen_type *target_type);

// As sateen_local_copy, combining into the target, not atomically. `scale` is NULL, or for
// SATEEN_SUM one element that multiplies each operand.
int sateen_local_accumulate(const void *source,
                            const sateen_type *source_type,
                            void *target,
                            const sateen_type *target_type,
                            sateen_op op,
                            const void *scale);

// Makes a new queue on `device`: "auto", "cuda", "opencl", "cuda:N" or "opencl:N". It needs no job.
int sateen_queue_open(const char *device, sateen_queue **out);

// Wraps the caller's CUstream or cudaStream_t, which with its context outlives all that uses it.
// NULL, and the other default streams, stand for the legacy default stream of this thread's
// current device.
int sateen_queue_from_cuda(void *stream, sateen_queue **out);

// Wraps and retains the caller's cl_command_queue, which must run its commands in order.
int sateen_queue_from_opencl(void *queue, sateen_queue **out);

// Gives the queue's CUstream or cl_command_queue, for other libraries.
int sateen_queue_native(const sateen_queue *queue, void **native);

// Waits for everything in the queue.
int sateen_queue_finish(sateen_queue *queue);

// Frees the handle, without waiting.
int sateen_queue_free(sateen_queue *queue);

// Allocates `bytes` of zeroed memory on the queue's device, and gives its CUDA pointer or cl_mem
// in `memory`. Memory that the caller allocated itself serves as well.
int sateen_buffer_allocate(sateen_queue *queue, size_t bytes, void **memory, sateen_buffer **out);

// Frees the memory, once the work that is queued on it is done. Free its windows first.
int sateen_buffer_free(sateen_buffer *buffer);

// Makes a device type: `type`, for buffers on the device of `queue`. Wherever it describes an
// origin or a side of a local copy, the buffer is a CUDA pointer or a cl_mem, the elements lie
// relative to `offset` bytes from that, and the work is ordered on `queue`. An operation with such
// an origin is finished when the call that starts it returns. As a target's type it is plain.
int sateen_type_on_device(const sateen_type *type,
                          sateen_queue *queue,
                          int64_t offset,
                          sateen_type **out);

// Compiles the kernel called `name` in `source` for the queue's device. If it does not compile,
// sateen_last_error holds the compiler's log.
int sateen_kernel_compile(sateen_queue *queue,
                          const char *source,
                          const char *name,
                          sateen_kernel **out);

// Queues `kernel` for `items` items, rounded up to whole groups, so the kernel compares ITEM with
// its own bound. A `group_size` of 0 leaves the choice to Sateen. The `count` arguments match the
// kernel's parameters, and it stays within their memory.
int sateen_kernel_launch(sateen_queue *queue,
                         const sateen_kernel *kernel,
                         size_t items,
                         size_t group_size,
                         size_t count,
                         const sateen_argument *arguments);

// Frees a kernel, even one that is still queued.
int sateen_kernel_free(sateen_kernel *kernel);

// Allocates `bytes` of zeroed, page-aligned memory at each rank, and gives this rank's in `base`.
// Collective. Sizes may differ by rank, and may be 0. All ranks pass the same SATEEN_WINDOW_*
// flags; 0 gives the defaults.
int sateen_window_allocate(sateen_team *team,
                           size_t bytes,
                           uint64_t flags,
                           void **base,
                           sateen_window **out);

// As sateen_window_allocate, over the caller's `bytes` at `base`, which stay valid until the
// window is freed without an error, or the job is finalised. Other ranks never map such memory, so
// an allocated window is quicker within a host.
int sateen_window_create(sateen_team *team,
                         void *base,
                         size_t bytes,
                         uint64_t flags,
                         sateen_window **out);

// As sateen_window_create, over the first `bytes` at a CUDA pointer or in a cl_mem. Other ranks
// may call sateen_window_create instead. Operations on the piece are ordered on `queue` as they
// arrive, so they wait for the kernels that are already there.
int sateen_window_create_on_device(sateen_team *team,
                                   sateen_queue *queue,
                                   void *memory,
                                   size_t bytes,
                                   uint64_t flags,
                                   sateen_window **out);

// Gives another handle to the window, whose operations go through `context`. Not collective.
int sateen_window_on(sateen_window *window, sateen_context *context, sateen_window **out);

// Gives the size of the piece of `rank`.
int sateen_window_size(const sateen_window *window, int rank, size_t *bytes);

// Gives the first byte of the piece of `rank` if this process maps it, or else NULL. It maps its
// own, and in an allocated window those on the same host. Loads and stores through the pointer are
// neither atomic nor ordered.
int sateen_window_direct_pointer(const sateen_window *window, int rank, void **base);

// Releases the handle's locks, completes its operations and frees it, even if a peer has failed.
// For the handle from sateen_window_allocate or sateen_window_create this is collective, and
// closes the window: other handles then refuse operations.
int sateen_window_free(sateen_window *window);

// Makes a context for any window of the job that `team` is in. Not collective.
int sateen_context_create(sateen_team *team, sateen_context **out);

// Gives a new handle to this rank's default context, which every window starts on.
int sateen_context_default(sateen_team *team, sateen_context **out);

// Waits until the context's earlier operations, on every window and rank, are applied.
int sateen_context_flush(sateen_context *context);

// Waits until the context's earlier operations no longer need their origin buffers.
int sateen_context_flush_local(sateen_context *context);

// At each rank, the context's earlier operations take effect before its later ones, whatever their
// windows, bytes and paths.
int sateen_context_fence(sateen_context *context);

// Flushes the context and frees the handle, even if a peer has failed. Window handles on it go on
// working.
int sateen_context_free(sateen_context *context);

// Attaches the caller's `bytes` at `base` to the job that `team` is in, and gives the name to
// publish. Not collective. The memory stays valid until it is detached.
int sateen_region_attach(sateen_team *team,
                         void *base,
                         size_t bytes,
                         sateen_region_handle *name,
                         sateen_region **out);

// Detaches a region and frees its handle. Later operations on it fail with SATEEN_ERROR_CLOSED,
// which a put or an accumulate may report only at its flush.
int sateen_region_detach(sateen_region *region);

// Gives the rank in the whole job of a region's owner.
int sateen_region_owner(const sateen_region_handle *name, int *world_rank);

// Gives a window whose only piece is a region, at its owner's rank in `team`. Neither this nor its
// sateen_window_free is collective. It has no locks.
int sateen_window_open(sateen_team *team, const sateen_region_handle *name, sateen_window **out);

// Copies the elements of `origin_type` at `origin` to those of `target_type` at byte `offset` of
// the piece of `rank`. The types agree in primitive and number of elements. On return the origin
// may be reused; sateen_flush tells when the data have landed. Where the target repeats an
// element, the last value stays.
int sateen_put(sateen_window *window,
               const void *origin,
               const sateen_type *origin_type,
               int rank,
               size_t offset,
               const sateen_type *target_type);

// The reverse of sateen_put. On return the origin is filled; its gaps are never written.
int sateen_get(sateen_window *window,
               void *origin,
               const sateen_type *origin_type,
               int rank,
               size_t offset,
               const sateen_type *target_type);

// As sateen_put, combining into each element of the target atomically. Where the target repeats an
// element, every value is applied, in order.
int sateen_accumulate(sateen_window *window,
                      const void *origin,
                      const sateen_type *origin_type,
                      int rank,
                      size_t offset,
                      const sateen_type *target_type,
                      sateen_op op);

// As sateen_accumulate with SATEEN_SUM, each operand multiplied by the element at `scale`.
int sateen_accumulate_scaled(sateen_window *window,
                             const void *origin,
                             const sateen_type *origin_type,
                             int rank,
                             size_t offset,
                             const sateen_type *target_type,
                             const void *scale);

// As sateen_accumulate, and fills `previous`, which does not overlap the origin, with each
// element's value just before its update. The three types are independent. `scale` is NULL, or for
// SATEEN_SUM one element that multiplies each operand.
int sateen_fetch_accumulate(sateen_window *window,
                            const void *origin,
                            const sateen_type *origin_type,
                            void *previous,
                            const sateen_type *previous_type,
                            int rank,
                            size_t offset,
                            const sateen_type *target_type,
                            sateen_op op,
                            const void *scale);

// As sateen_get, with each element read atomically against accumulates.
int sateen_atomic_get(sateen_window *window,
                      void *origin,
                      const sateen_type *origin_type,
                      int rank,
                      size_t offset,
                      const sateen_type *target_type);

// Combines `operand` into the element at byte `offset` of the piece of `rank`, and gives its
// previous value. Like the other scalar atomics, it has been applied on return, and its inputs and
// output may be one variable.
int sateen_fetch_op(sateen_window *window,
                    const void *operand,
                    void *previous,
                    sateen_primitive primitive,
                    int rank,
                    size_t offset,
                    sateen_op op);

// Reads the element atomically.
int sateen_fetch(sateen_window *window,
                 void *value,
                 sateen_primitive primitive,
                 int rank,
                 size_t offset);

// Replaces the element with `value`, and gives its previous value.
int sateen_swap(sateen_window *window,
                const void *value,
                void *previous,
                sateen_primitive primitive,
                int rank,
                size_t offset);

// Replaces the element with `desired` if it has the same bits as `expected`, and gives its
// previous value.
int sateen_compare_swap(sateen_window *window,
                        const void *expected,
                        const void *desired,
                        void *previous,
                        sateen_primitive primitive,
                        int rank,
                        size_t offset);

// Starts a sateen_compare_swap. `expected` and `desired` are free on return, and `previous` is in
// use until the request is finished or, if `request` is NULL, until a flush.
int sateen_start_compare_swap(sateen_window *window,
                              const void *expected,
                              const void *desired,
                              void *previous,
                              sateen_primitive primitive,
                              int rank,
                              size_t offset,
                              sateen_request **request);

// As sateen_put, with no type and no allocation once a thread has seen a list as long: block i of
// `count` has `blocks[i]` elements, at each side's displacement i in bytes. `block_entries` is
// `count`, or 1 to give all blocks the length `blocks[0]`.
int sateen_put_iovec(sateen_window *window,
                     const void *origin,
                     const int64_t *origin_displacements,
                     int rank,
                     size_t offset,
                     const int64_t *target_displacements,
                     size_t count,
                     size_t block_entries,
                     const size_t *blocks,
                     sateen_primitive primitive);

// The reverse of sateen_put_iovec.
int sateen_get_iovec(sateen_window *window,
                     void *origin,
                     const int64_t *origin_displacements,
                     int rank,
                     size_t offset,
                     const int64_t *target_displacements,
                     size_t count,
                     size_t block_entries,
                     const size_t *blocks,
                     sateen_primitive primitive);

// As sateen_put_iovec, combining as sateen_accumulate does. `scale` is NULL, or for SATEEN_SUM one
// element that multiplies each operand.
int sateen_accumulate_iovec(sateen_window *window,
                            const void *origin,
                            const int64_t *origin_displacements,
                            int rank,
                            size_t offset,
                            const int64_t *target_displacements,
                            size_t count,
                            size_t block_entries,
                            const size_t *blocks,
                            sateen_primitive primitive,
                            sateen_op op,
                            const void *scale);

// Starts a sateen_put_iovec.
int sateen_start_put_iovec(sateen_window *window,
                           const void *origin,
                           const int64_t *origin_displacements,
                           int rank,
                           size_t offset,
                           const int64_t *target_displacements,
                           size_t count,
                           size_t block_entries,
                           const size_t *blocks,
                           sateen_primitive primitive,
                           sateen_request **request);

// Starts a sateen_get_iovec.
int sateen_start_get_iovec(sateen_window *window,
                           void *origin,
                           const int64_t *origin_displacements,
                           int rank,
                           size_t offset,
                           const int64_t *target_displacements,
                           size_t count,
                           size_t block_entries,
                           const size_t *blocks,
                           sateen_primitive primitive,
                           sateen_request **request);

// Starts a sateen_accumulate_iovec.
int sateen_start_accumulate_iovec(sateen_window *window,
                                  const void *origin,
                                  const int64_t *origin_displacements,
                                  int rank,
                                  size_t offset,
                                  const int64_t *target_displacements,
                                  size_t count,
                                  size_t block_entries,
                                  const size_t *blocks,
                                  sateen_primitive primitive,
                                  sateen_op op,
                                  const void *scale,
                                  sateen_request **request);

// Starts a sateen_put. Every sateen_start_* call takes the arguments of its blocking form, then a
// place for a request. Its buffers are in use until the request is finished or, if `request` is
// NULL, until a flush. Its types, arrays and scale are free on return.
int sateen_start_put(sateen_window *window,
                     const void *origin,
                     const sateen_type *origin_type,
                     int rank,
                     size_t offset,
                     const sateen_type *target_type,
                     sateen_request **request);

// Starts a sateen_get.
int sateen_start_get(sateen_window *window,
                     void *origin,
                     const sateen_type *origin_type,
                     int rank,
                     size_t offset,
                     const sateen_type *target_type,
                     sateen_request **request);

// Starts a sateen_accumulate.
int sateen_start_accumulate(sateen_window *window,
                            const void *origin,
                            const sateen_type *origin_type,
                            int rank,
                            size_t offset,
                            const sateen_type *target_type,
                            sateen_op op,
                            sateen_request **request);

// Starts a sateen_accumulate_scaled.
int sateen_start_accumulate_scaled(sateen_window *window,
                                   const void *origin,
                                   const sateen_type *origin_type,
                                   int rank,
                                   size_t offset,
                                   const sateen_type *target_type,
                                   const void *scale,
                                   sateen_request **request);

// Starts a sateen_fetch_accumulate.
int sateen_start_fetch_accumulate(sateen_window *window,
                                  const void *origin,
                                  const sateen_type *origin_type,
                                  void *previous,
                                  const sateen_type *previous_type,
                                  int rank,
                                  size_t offset,
                                  const sateen_type *target_type,
                                  sateen_op op,
                                  const void *scale,
                                  sateen_request **request);

// Starts a sateen_atomic_get.
int sateen_start_atomic_get(sateen_window *window,
                            void *origin,
                            const sateen_type *origin_type,
                            int rank,
                            size_t offset,
                            const sateen_type *target_type,
                            sateen_request **request);

// As sateen_put, then stores (SATEEN_REPLACE) or adds (SATEEN_SUM) `signal` to the aligned
// uint64_t at byte `signal_offset` of the same piece. Whoever sees the signal also sees the data,
// and the context's other earlier operations on that piece.
int sateen_put_signal(sateen_window *window,
                      const void *origin,
                      const sateen_type *origin_type,
                      int rank,
                      size_t offset,
                      const sateen_type *target_type,
                      size_t signal_offset,
                      uint64_t signal,
                      sateen_op signal_op);

// Starts a sateen_put_signal.
int sateen_start_put_signal(sateen_window *window,
                            const void *origin,
                            const sateen_type *origin_type,
                            int rank,
                            size_t offset,
                            const sateen_type *target_type,
                            size_t signal_offset,
                            uint64_t signal,
                            sateen_op signal_op,
                            sateen_request **request);

// As sateen_put, with no type and no allocation: a block of `block` elements is repeated
// `counts[level]` times at each of `levels` levels, the innermost first, with each side's strides
// in bytes.
int sateen_put_strided(sateen_window *window,
                       const void *origin,
                       const int64_t *origin_strides,
                       int rank,
                       size_t offset,
                       const int64_t *target_strides,
                       size_t levels,
                       size_t block,
                       const size_t *counts,
                       sateen_primitive primitive);

// The reverse of sateen_put_strided.
int sateen_get_strided(sateen_window *window,
                       void *origin,
                       const int64_t *origin_strides,
                       int rank,
                       size_t offset,
                       const int64_t *target_strides,
                       size_t levels,
                       size_t block,
                       const size_t *counts,
                       sateen_primitive primitive);

// As sateen_put_strided, combining as sateen_accumulate does. `scale` is NULL, or for SATEEN_SUM
// one element that multiplies each operand.
int sateen_accumulate_strided(sateen_window *window,
                              const void *origin,
                              const int64_t *origin_strides,
                              int rank,
                              size_t offset,
                              const int64_t *target_strides,
                              size_t levels,
                              size_t block,
                              const size_t *counts,
                              sateen_primitive primitive,
                              sateen_op op,
                              const void *scale);

// Starts a sateen_put_strided.
int sateen_start_put_strided(sateen_window *window,
                             const void *origin,
                             const int64_t *origin_strides,
                             int rank,
                             size_t offset,
                             const int64_t *target_strides,
                             size_t levels,
                             size_t block,
                             const size_t *counts,
                             sateen_primitive primitive,
                             sateen_request **request);

// Starts a sateen_get_strided.
int sateen_start_get_strided(sateen_window *window,
                             void *origin,
                             const int64_t *origin_strides,
                             int rank,
                             size_t offset,
                             const int64_t *target_strides,
                             size_t levels,
                             size_t block,
                             const size_t *counts,
                             sateen_primitive primitive,
                             sateen_request **request);

// Starts a sateen_accumulate_strided.
int sateen_start_accumulate_strided(sateen_window *window,
                                    const void *origin,
                                    const int64_t *origin_strides,
                                    int rank,
                                    size_t offset,
                                    const int64_t *target_strides,
                                    size_t levels,
                                    size_t block,
                                    const size_t *counts,
                                    sateen_primitive primitive,
                                    sateen_op op,
                                    const void *scale,
                                    sateen_request **request);

// OpenSHMEM's iput: `count` elements, `origin_stride` apart here, land `target_stride` apart
// there. Strides are in elements, and at least 1.
int sateen_iput(sateen_window *window,
                const void *origin,
                int64_t origin_stride,
                int rank,
                size_t offset,
                int64_t target_stride,
                size_t count,
                sateen_primitive primitive);

// OpenSHMEM's iget, the reverse of sateen_iput.
int sateen_iget(sateen_window *window,
                void *origin,
                int64_t origin_stride,
                int rank,
                size_t offset,
                int64_t target_stride,
                size_t count,
                sateen_primitive primitive);

// Waits for a lock on the piece of `rank`. Locks exclude only other locks, not operations. A
// handle holds at most one on each rank, so threads that compete each use their own. The wait
// fails if a rank of the team dies.
int sateen_lock(sateen_window *window, int rank, sateen_lock_mode mode);

// As sateen_lock, but sets `locked` to 1 or 0 instead of waiting. It may also give 0 while
// another caller is trying for the lock.
int sateen_try_lock(sateen_window *window, int rank, sateen_lock_mode mode, int *locked);

// Flushes the handle's operations on the piece of `rank`, then releases its lock there.
int sateen_unlock(sateen_window *window, int rank);

// Sets `finished` to 1 if the operation is finished, even with an error, or else to 0. It never
// waits.
int sateen_request_test(sateen_request **request, int *finished);

// Waits until the operation is finished.
int sateen_request_wait(sateen_request **request);

// Waits until one of the requests that are not NULL is finished, even with an error, and gives its
// index; `count` if all are NULL.
int sateen_request_wait_any(size_t count, sateen_request **requests, size_t *index);

// Waits until all are finished, and returns the first error.
int sateen_request_wait_all(size_t count, sateen_request **requests);

// Waits until the context's earlier operations on the piece of `rank` are applied there. After
// that and a barrier, the owner sees them with plain loads.
int sateen_flush(sateen_window *window, int rank);

// Waits until the context's earlier operations on the piece of `rank` no longer need their origin
// buffers.
int sateen_flush_local(sateen_window *window, int rank);

// sateen_context_flush on the handle's context.
int sateen_flush_all(sateen_window *window);

// sateen_context_flush_local on the handle's context.
int sateen_flush_local_all(sateen_window *window);

// sateen_context_fence on the handle's context.
int sateen_fence(sateen_window *window);

// Sets this thread's deadline `seconds` from now; INFINITY lifts it. From then on, waits for a
// word or a request, flushes and fences give up with SATEEN_ERROR_TIMED_OUT. Their operations go
// on and keep their buffers and requests, so the call can be made again. A blocking collective or
// an exchange gives up too, and poisons its team or forest. Blocking operations and locks wait as ever.
int sateen_set_deadline(double seconds);

// Waits until the aligned word at byte `offset` of this rank's piece compares with `value` as
// asked, and gives the word in `seen` unless that is NULL. It fails if a rank of the team dies
// first. An operation wakes it at once, and a plain store is seen within 5 ms.
int sateen_wait_until(sateen_window *window,
                      size_t offset,
                      sateen_primitive primitive,
                      sateen_comparison comparison,
                      const void *value,
                      void *seen);

// As sateen_wait_until, but sets `holds` to 1 or 0 instead of waiting. `seen` changes only with 1.
int sateen_test_until(sateen_window *window,
                      size_t offset,
                      sateen_primitive primitive,
                      sateen_comparison comparison,
                      const void *value,
                      void *seen,
                      int *holds);

// As sateen_wait_until, on a region.
int sateen_region_wait_until(sateen_region *region,
                             size_t offset,
                             sateen_primitive primitive,
                             sateen_comparison comparison,
                             const void *value,
                             void *seen);

// As sateen_test_until, on a region.
int sateen_region_test_until(sateen_region *region,
                             size_t offset,
                             sateen_primitive primitive,
                             sateen_comparison comparison,
                             const void *value,
                             void *seen,
                             int *holds);

// Makes the forest in which this rank owns `root_count` roots, and leaf i sits at `leaf_index[i]`,
// or at i if that is NULL, and points at `roots[i]`. Collective. If any rank names a missing rank
// or root, or one leaf twice, all get an error that names the edge.
int sateen_forest_create(sateen_team *team,
                         size_t root_count,
                         size_t leaf_count,
                         const int64_t *leaf_index,
                         const sateen_root *roots,
                         sateen_forest **out);

// As sateen_forest_create, with roots named by global indices, of which this rank owns `root_count`
// from `first_root`. The ranks' ranges may come in any order and leave gaps, but may not overlap.
int sateen_forest_create_global(sateen_team *team,
                                size_t first_root,
                                size_t root_count,
                                size_t leaf_count,
                                const int64_t *leaf_index,
                                const int64_t *global_roots,
                                sateen_forest **out);

// Frees the forest, without waiting. It reports exchanges that began and never ended.
int sateen_forest_free(sateen_forest *forest);

// The number of roots that this rank owns; 0 for a null forest.
size_t sateen_forest_root_count(const sateen_forest *forest);

// The number of this rank's leaves; 0 for a null forest.
size_t sateen_forest_leaf_count(const sateen_forest *forest);

// The points that an array of leaves must hold, the highest leaf index plus one; 0 for a null forest.
size_t sateen_forest_leaf_extent(const sateen_forest *forest);

// Gives each leaf's index and root, grouped by the root's rank, in arrays of the leaf count.
int sateen_forest_edges(const sateen_forest *forest, int64_t *leaf_index, sateen_root *roots);

// Gives, for each of this rank's roots, how many leaves point at it. It does not communicate.
int sateen_forest_degrees(const sateen_forest *forest, size_t *degrees);

// Combines each root's values into each of its leaves; SATEEN_REPLACE copies them. In this and every
// exchange, source and target may be one array: each value read is the one from before the call.
int sateen_forest_broadcast(sateen_forest *forest,
                            sateen_primitive primitive,
                            size_t width,
                            const void *root_data,
                            void *leaf_data,
                            sateen_op op);

// Combines each leaf's values into its root.
int sateen_forest_reduce(sateen_forest *forest,
                         sateen_primitive primitive,
                         size_t width,
                         const void *leaf_data,
                         void *root_data,
                         sateen_op op);

// Collects every leaf's values at its root. `gathered` holds root after root, each with as many
// points as its degree, in the order in which a reduce would combine them.
int sateen_forest_gather(sateen_forest *forest,
                         sateen_primitive primitive,
                         size_t width,
                         const void *leaf_data,
                         void *gathered);

// The reverse of sateen_forest_gather: each leaf gets its own point of `gathered`.
int sateen_forest_scatter(sateen_forest *forest,
                          sateen_primitive primitive,
                          size_t width,
                          const void *gathered,
                          void *leaf_data);

// A reduce that also leaves in `previous`, at each leaf's index, what its root held just before
// that leaf's turn.
int sateen_forest_fetch_op(sateen_forest *forest,
                           sateen_primitive primitive,
                           size_t width,
                           const void *leaf_data,
                           void *root_data,
                           void *previous,
                           sateen_op op);

// Starts a broadcast. Until sateen_forest_wait returns, nothing else may write the roots that have
// leaves, or use the leaves. The two calls cost no more than sateen_forest_broadcast.
int sateen_forest_start_broadcast(sateen_forest *forest,
                                  sateen_primitive primitive,
                                  size_t width,
                                  const void *root_data,
                                  void *leaf_data,
                                  sateen_op op,
                                  sateen_exchange *exchange);

// Starts a reduce likewise. Edges within this rank may combine at once, and all others do inside
// the wait.
int sateen_forest_start_reduce(sateen_forest *forest,
                               sateen_primitive primitive,
                               size_t width,
                               const void *leaf_data,
                               void *root_data,
                               sateen_op op,
                               sateen_exchange *exchange);

// Starts an exchange of `count` pairs of arrays, of any types, in one message to each neighbour.
// No two targets overlap. `flags` is SATEEN_START_FREE_SOURCES or 0.
int sateen_forest_start(sateen_forest *forest,
                        sateen_exchange_kind kind,
                        size_t count,
                        const sateen_forest_arrays *arrays,
                        uint32_t flags,
                        sateen_exchange *exchange);

// Waits until an exchange that was started has written its targets, and has no more need of its
// sources. It is over whatever the status.
int sateen_forest_wait(sateen_forest *forest, sateen_exchange exchange);

// Begins a broadcast, whose end takes `leaf_data`.
int sateen_forest_begin_broadcast(sateen_forest *forest,
                                  sateen_primitive primitive,
                                  size_t width,
                                  const void *root_data,
                                  sateen_op op,
                                  sateen_exchange *exchange);

// Begins a reduce, whose end takes `root_data`.
int sateen_forest_begin_reduce(sateen_forest *forest,
                               sateen_primitive primitive,
                               size_t width,
                               const void *leaf_data,
                               sateen_op op,
                               sateen_exchange *exchange);

// Begins a gather, whose end takes `gathered`.
int sateen_forest_begin_gather(sateen_forest *forest,
                               sateen_primitive primitive,
                               size_t width,
                               const void *leaf_data,
                               sateen_exchange *exchange);

// Begins a scatter, whose end takes `leaf_data`.
int sateen_forest_begin_scatter(sateen_forest *forest,
                                sateen_primitive primitive,
                                size_t width,
                                const void *gathered,
                                sateen_exchange *exchange);

// Begins a fetch-op, which sateen_forest_end_fetch_op ends. After a bad argument here, every later
// exchange on the forest fails.
int sateen_forest_begin_fetch_op(sateen_forest *forest,
                                 sateen_primitive primitive,
                                 size_t width,
                                 const void *leaf_data,
                                 sateen_op op,
                                 sateen_exchange *exchange);

// Waits for the neighbours to begin, and combines the values into `target`. The exchange is over
// whatever the status. A bad `target` fails only this rank.
int sateen_forest_end(sateen_forest *forest, sateen_exchange exchange, void *target);

// Ends a fetch-op. This sends the previous values back, and so takes a turn like a begin:
// neighbours call it at the same place among the exchanges that they begin. It waits for their
// ends, so they also keep one order with other forests' fetch-ops and with collectives.
int sateen_forest_end_fetch_op(sateen_forest *forest,
                               sateen_exchange exchange,
                               void *root_data,
                               void *previous);

// As sateen_forest_create, without communication, for a caller that knows both ends of its edges.
// Each rank that has an edge calls it, at any time before its first exchange. For each leaf of
// another rank that points here, `incoming` has that rank and the index of this rank's root.
//
// Two ranks list the edges between them in the same order, and values combine in that order. A leaf
// may be listed more than once. Exchanges go by the index that a root's owner lists.
//
// Neighbours give the same `name`, which the two have given to no other forest of the team, even a
// freed one. Only this rank's lists are checked here. If neighbours list different numbers of edges,
// their first exchange fails; a rank waits in vain for one that does not list it at all.
//
// As with MPI's eager sends, an exchange on it does not wait for a neighbour that has no values for
// this rank, unless that is thousands of exchanges or megabytes behind. Nor does it hear of that
// neighbour's errors.
int sateen_forest_create_listed(sateen_team *team,
                                uint32_t name,
                                size_t root_count,
                                size_t leaf_count,
                                const int64_t *leaf_index,
                                const sateen_root *roots,
                                size_t incoming_count,
                                const sateen_root *incoming,
                                sateen_forest **out);

// Moves this rank's ends of the edges to other points, without communication. The lists are those
// of sateen_forest_create_listed, with as many edges to and from each other rank as before. No
// exchange may be in flight, and no other thread may be using the forest.
int sateen_forest_relist(sateen_forest *forest,
                         size_t root_count,
                         size_t leaf_count,
                         const int64_t *leaf_index,
                         const sateen_root *roots,
                         size_t incoming_count,
                         const sateen_root *incoming);

// Pairs each send type with the receive type that its rank lists for this one; several between the
// same ranks pair in order, and empty ones are ignored. Collective. A pair has equally many
// elements, types have one primitive, and none reaches before its base.
int sateen_neighbourhood_create(sateen_team *team,
                                size_t send_count,
                                const int *send_ranks,
                                sateen_type *const *send_types,
                                size_t receive_count,
                                const int *receive_ranks,
                                sateen_type *const *receive_types,
                                sateen_neighbourhood **out);

// Combines what each neighbour sends into `receive`, which may be the same buffer as `send`.
int sateen_neighbourhood_reduce(sateen_neighbourhood *neighbourhood,
                                const void *send,
                                void *receive,
                                sateen_op op);

// Begins a neighbour reduce, which sateen_neighbourhood_end ends.
int sateen_neighbourhood_begin_reduce(sateen_neighbourhood *neighbourhood,
                                      const void *send,
                                      sateen_op op,
                                      sateen_exchange *exchange);

// As sateen_forest_end.
int sateen_neighbourhood_end(sateen_neighbourhood *neighbourhood,
                             sateen_exchange exchange,
                             void *receive);

// As sateen_forest_free.
int sateen_neighbourhood_free(sateen_neighbourhood *neighbourhood);

// Makes the forest of the ghosts of a grid that is cut evenly, and has `overlap` ghosts on every
// side. Collective, with equal arguments. This rank owns `extents[axis]` points from
// `starts[axis]`. The other arguments are as in sateen_grid_create, which offers more.
int sateen_forest_create_halo(sateen_team *team,
                              size_t dims,
                              const size_t *sizes,
                              const size_t *ranks,
                              size_t overlap,
                              uint64_t flags,
                              size_t *starts,
                              size_t *extents,
                              sateen_forest **out);

// Cuts a grid of `sizes[axis]` points over `team_size` ranks. It needs no job. `flags` is 0 or
// SATEEN_HALO_* joined by |, and each of the other arrays may be NULL:
//
// - `ranks[axis]` ranks lie along an axis. For 0 or NULL, as many as make the cuts smallest.
// - `cuts[axis]` has the extent of each of those ranks, whose number is then given. For NULL,
//   extents differ by at most one, and the longer come first.
// - An array has `overlaps[2 * axis]` ghosts before its own points, and the next entry after
//   them. For NULL, one.
// - An axis wraps around if `periodic[axis]` is not 0, or if `flags` says so.
int sateen_grid_create(int team_size,
                       size_t dims,
                       const size_t *sizes,
                       const size_t *ranks,
                       const size_t *const *cuts,
                       const size_t *overlaps,
                       const int *periodic,
                       uint64_t flags,
                       sateen_grid **out);

// Gives the box that any rank owns: `extents[axis]` points from `starts[axis]`.
int sateen_grid_patch(const sateen_grid *grid, int rank, size_t *starts, size_t *extents);

// Gives the rank that owns the point with these coordinates, and the point's index in that rank's
// array. Coordinates count from 0, and wrap on periodic axes.
int sateen_grid_owner(const sateen_grid *grid, const int64_t *point, sateen_root *owner);

// Makes the forest of the grid's ghosts. Collective, with equal grids. Roots and leaves both index
// this rank's array. Ghosts beyond the end of an axis that is not periodic are left alone.
int sateen_forest_from_grid(sateen_team *team, const sateen_grid *grid, sateen_forest **out);

// Frees a grid. Its forests go on working. A null pointer is ignored.
void sateen_grid_free(sateen_grid *grid);

// Makes the forest from the roots of `forest` to the leaves of `next`, whose roots are the leaves of
// `forest`. Collective. A leaf of `next` is left out if its root is not a leaf of `forest`.
int sateen_forest_compose(sateen_forest *forest,
                          sateen_forest *next,
                          sateen_forest **out);

// Makes the forest with roots and leaves exchanged. Collective. No root may have several leaves.
int sateen_forest_invert(sateen_forest *forest, sateen_forest **out);

// Makes the forest of the edges that end at the `count` roots that each rank has `chosen` from its
// own. Every point keeps its index. Collective.
int sateen_forest_restrict_to_roots(sateen_forest *forest,
                                    size_t count,
                                    const int64_t *chosen,
                                    sateen_forest **out);

// Makes the forest of the edges that start at the `count` leaves `chosen`. Every point keeps its
// index, and an index with no edge chooses nothing. Collective.
int sateen_forest_restrict_to_leaves(sateen_forest *forest,
                                     size_t count,
                                     const int64_t *chosen,
                                     sateen_forest **out);

// Makes the forest on the points' values: value k of each leaf points at value k of its root.
// Collective.
//
// Point i has `counts[i]` values, perhaps none, from `offsets[i]` on; with NULL offsets they follow
// those of the point before. The roots' arrays have as many entries as the root count, and the
// leaves' as the leaf extent. A leaf has as many values as its root: a broadcast tells how many.
int sateen_forest_push_forward(sateen_forest *forest,
                               const size_t *root_counts,
                               const size_t *root_offsets,
                               const size_t *leaf_counts,
                               const size_t *leaf_offsets,
                               sateen_forest **out);

// Copies each root's list of values, of `value_bytes` each, to its leaves. Collective.
//
// The roots' counts and offsets are as in sateen_forest_push_forward. `leaf_counts` gets as many
// entries as the leaf extent. `leaf_values` gets the lists one after another, in memory that the
// caller releases with free().
int sateen_forest_migrate(sateen_forest *forest,
                          size_t value_bytes,
                          const size_t *root_counts,
                          const size_t *root_offsets,
                          const void *root_values,
                          size_t *leaf_counts,
                          void **leaf_values);

// Makes the migration that hands this rank's point i, of `count`, to the rank `new_owners[i]`.
// Collective. Its roots are the old points, and its leaves the new ones, numbered from 0 in order
// of old rank and index. sateen_forest_broadcast and sateen_forest_migrate move their data.
int sateen_forest_from_partition(sateen_team *team,
                                 size_t count,
                                 const int *new_owners,
                                 sateen_forest **out);

// Makes the migration that hands each point to the lowest rank that refers to it, so that a mesh's
// vertices follow its cells. A point that no rank refers to stays. Collective. This rank now holds
// `root_count` global indices from `first_root`; its `references` may repeat.
int sateen_forest_from_references(sateen_team *team,
                                  size_t first_root,
                                  size_t root_count,
                                  size_t reference_count,
                                  const int64_t *references,
                                  sateen_forest **out);

// Makes the ghost forest that the migration `forest` leads to. Collective.
//
// `references` are the global indices, from before the migration, of the points that this rank
// needs; its own then began at `first_root`. On success they have become indices into one local
// array: first the points that this rank now owns, the roots, and then its ghosts, the leaves.
int sateen_forest_ghosts(sateen_forest *forest,
                         size_t first_root,
                         size_t reference_count,
                         int64_t *references,
                         sateen_forest **out);

// Colours `element_count` elements. Not collective. Element i has `counts[i]` entries of `targets`
// from `offsets[i]` on, or after those of the element before if that is NULL. Targets are indices
// below `target_count`, and those that are leaves of `ghosts`, which may be NULL, are the ghosts.
int sateen_colouring_create(size_t element_count,
                            const size_t *counts,
                            const size_t *offsets,
                            const int64_t *targets,
                            size_t target_count,
                            const sateen_forest *ghosts,
                            sateen_colouring **out);

// The number of sets; 0 for a null colouring.
size_t sateen_colouring_set_count(const sateen_colouring *colouring);

// How many of the sets, from the first, are interior; 0 for a null colouring.
size_t sateen_colouring_interior_count(const sateen_colouring *colouring);

// Gives the `count` elements of one set, in order. They stay valid until the colouring is freed.
int sateen_colouring_elements(const sateen_colouring *colouring,
                              size_t set,
                              size_t *count,
                              const size_t **elements);

// Frees a colouring. NULL is allowed.
void sateen_colouring_free(sateen_colouring *colouring);

// Makes another handle to the same forest, in whose exchanges the root and gathered arrays lie on
// the device of `root_queue`, and the leaf arrays and previous values on that of `leaf_queue`. A
// NULL queue stands for the host. It is not collective, and neighbours may choose differently.
//
// An array on a device is a CUDA pointer or a cl_mem. It is read after the work already in its
// queue; a begin waits for that work if it has values to send. Writing is queued too, and may go
// on after the call. An exchange may end through another handle than it began. Each handle is
// freed, in any order, and the forest goes with the last. Other calls take host memory as ever.
int sateen_forest_on_device(sateen_forest *forest,
                            sateen_queue *root_queue,
                            sateen_queue *leaf_queue,
                            sateen_forest **out);

// As sateen_forest_on_device, for the send and the receive buffer.
int sateen_neighbourhood_on_device(sateen_neighbourhood *neighbourhood,
                                   sateen_queue *send_queue,
                                   sateen_queue *receive_queue,
                                   sateen_neighbourhood **out);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* SATEEN_H */
