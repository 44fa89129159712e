/* Defines each typed function of shmem_table.h. It describes itself in a constant, and jumps to the Rust
 * function for its family. What Rust cannot express is here too: long double, and variable arguments. */
#include <limits.h>
#include <shmem.h>
#include <string.h>

/* As in call.rs. */
enum kind { UNSIGNED, SIGNED, REAL, COMPLEX, LONG_DOUBLE };
enum op { NONE, PUT, GET, READ, SWAP, COMPARE_SWAP, SUM, PROD, MIN, MAX, AND, OR, XOR, ALL, ANY, SOME };
enum flag { NBI = 1, FETCHES = 2, WAITS = 4, VECTOR = 8, INCLUSIVE = 16, EXCLUSIVE = 32, UNEQUAL = 64 };
typedef const struct {
    const char *name;
    uint8_t bytes, kind, op, flags;
} call_t;

/* A team, or an active set if `team` is ACTIVE_SET. As in team.rs. */
typedef const struct {
    shmem_team_t team;
    int start, log_stride, size;
} group_t;
#define ACTIVE_SET ((shmem_team_t)3)

/* The constant comes last, so that the caller's arguments stay in their registers. */
#pragma GCC visibility push(hidden)
void family_put(void *, const void *, size_t, int, shmem_ctx_t, call_t *);
void family_get(void *, const void *, size_t, int, shmem_ctx_t, call_t *);
void family_p(void *, uint64_t, int, shmem_ctx_t, call_t *);
uint64_t family_g(const void *, int, shmem_ctx_t, call_t *);
void family_strided(void *, const void *, ptrdiff_t, ptrdiff_t, size_t, size_t, int, shmem_ctx_t, call_t *);
void family_put_signal(void *, const void *, size_t, uint64_t *, uint64_t, int, int, shmem_ctx_t, call_t *);
uint64_t family_atomic(const void *, uint64_t, int, uint64_t, shmem_ctx_t, call_t *);
void family_atomic_nbi(void *, const void *, uint64_t, int, uint64_t, shmem_ctx_t, call_t *);
uint64_t family_wait(const void *, int, uint64_t, call_t *);
int family_test(const void *, int, uint64_t, call_t *);
size_t family_watch(const void *, size_t, size_t *, const int *, int, const void *, call_t *);
int family_broadcast(group_t *, void *, const void *, size_t, int, call_t *);
int family_collect(group_t *, void *, const void *, size_t, call_t *);
int family_alltoall(group_t *, void *, const void *, ptrdiff_t, ptrdiff_t, size_t, call_t *);
int family_reduce(group_t *, void *, const void *, ptrdiff_t, call_t *);
void watch_forks(void);
#pragma GCC visibility pop

#define KIND(T) \
    _Generic((T *)0, float *: REAL, double *: REAL, long double *: LONG_DOUBLE, float _Complex *: COMPLEX, \
             double _Complex *: COMPLEX, char *: CHAR_MIN < 0 ? SIGNED : UNSIGNED, signed char *: SIGNED, \
             short *: SIGNED, int *: SIGNED, long *: SIGNED, long long *: SIGNED, default: UNSIGNED)

/* A value of up to 8 bytes travels in the low bits of a word. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the unions below need little-endian words");
#define BITS(T, value) \
    _Generic((T *)0, float *: UNION(T, .typed = value).bits, double *: UNION(T, .typed = value).bits, \
             default: (uint64_t)(value))
#define VALUE(T, word) UNION(T, .bits = word).typed
#define UNION(T, member) ((union { uint64_t bits; T typed; }){member})

/* For each operation of the table: the body of its functions, then their `op` and `flags`. */
#define HOW_put COPY_OUT, PUT, 0
#define HOW_put_nbi COPY_OUT, PUT, NBI
#define HOW_get COPY_IN, GET, 0
#define HOW_get_nbi COPY_IN, GET, NBI
#define HOW_p STORE, PUT, 0
#define HOW_g LOAD, GET, 0
#define HOW_iput INTERLEAVED, PUT, 0
#define HOW_iget INTERLEAVED, GET, 0
#define HOW_ibput BLOCKS, PUT, 0
#define HOW_ibget BLOCKS, GET, 0
#define HOW_put_signal SIGNALLED, PUT, 0
#define HOW_put_signal_nbi SIGNALLED, PUT, NBI
#define COPY_OUT(R, T) family_put(dest, source, nelems, pe, ctx, &call)
#define COPY_IN(R, T) family_get(dest, source, nelems, pe, ctx, &call)
#define STORE(R, T) \
    if (sizeof(T) <= 8) \
        family_p(dest, BITS(T, value), pe, ctx, &call); \
    else \
        family_put(dest, &value, 1, pe, ctx, &call)
#define LOAD(R, T) \
    if (sizeof(T) <= 8) return VALUE(T, family_g(source, pe, ctx, &call)); \
    T value; \
    family_get(&value, source, 1, pe, ctx, &call); \
    return value
#define INTERLEAVED(R, T) family_strided(dest, source, dst, sst, 1, nelems, pe, ctx, &call)
#define BLOCKS(R, T) family_strided(dest, source, dst, sst, bsize, nblocks, pe, ctx, &call)
#define SIGNALLED(R, T) family_put_signal(dest, source, nelems, sig_addr, signal, sig_op, pe, ctx, &call)

#define HOW_atomic_fetch READ_ONE, READ, FETCHES
#define HOW_atomic_fetch_nbi READ_NBI, READ, FETCHES | NBI
#define HOW_atomic_set UPDATE, SWAP, 0
#define HOW_atomic_swap FETCH, SWAP, FETCHES
#define HOW_atomic_swap_nbi FETCH_NBI, SWAP, FETCHES | NBI
#define HOW_atomic_compare_swap CONDITIONAL, COMPARE_SWAP, FETCHES
#define HOW_atomic_compare_swap_nbi CONDITIONAL_NBI, COMPARE_SWAP, FETCHES | NBI
#define HOW_atomic_inc STEP, SUM, 0
#define HOW_atomic_fetch_inc FETCH_STEP, SUM, FETCHES
#define HOW_atomic_fetch_inc_nbi STEP_NBI, SUM, FETCHES | NBI
#define HOW_atomic_add UPDATE, SUM, 0
#define HOW_atomic_fetch_add FETCH, SUM, FETCHES
#define HOW_atomic_fetch_add_nbi FETCH_NBI, SUM, FETCHES | NBI
#define HOW_atomic_and UPDATE, AND, 0
#define HOW_atomic_fetch_and FETCH, AND, FETCHES
#define HOW_atomic_fetch_and_nbi FETCH_NBI, AND, FETCHES | NBI
#define HOW_atomic_or UPDATE, OR, 0
#define HOW_atomic_fetch_or FETCH, OR, FETCHES
#define HOW_atomic_fetch_or_nbi FETCH_NBI, OR, FETCHES | NBI
#define HOW_atomic_xor UPDATE, XOR, 0
#define HOW_atomic_fetch_xor FETCH, XOR, FETCHES
#define HOW_atomic_fetch_xor_nbi FETCH_NBI, XOR, FETCHES | NBI
#define HOW_signal_add HOW_atomic_add
#define HOW_signal_set HOW_atomic_set
#define HOW_fetch HOW_atomic_fetch
#define HOW_set HOW_atomic_set
#define HOW_swap HOW_atomic_swap
#define HOW_cswap HOW_atomic_compare_swap
#define HOW_inc HOW_atomic_inc
#define HOW_finc HOW_atomic_fetch_inc
#define HOW_add HOW_atomic_add
#define HOW_fadd HOW_atomic_fetch_add
#define READ_ONE(R, T) return VALUE(T, family_atomic(source, 0, pe, 0, ctx, &call))
#define UPDATE(R, T) family_atomic(dest, BITS(T, value), pe, 0, ctx, &call)
#define FETCH(R, T) return VALUE(T, UPDATE(R, T))
#define STEP(R, T) family_atomic(dest, 1, pe, 0, ctx, &call)
#define FETCH_STEP(R, T) return (T)STEP(R, T)
#define CONDITIONAL(R, T) return (T)family_atomic(dest, (uint64_t)value, pe, (uint64_t)cond, ctx, &call)
#define READ_NBI(R, T) family_atomic_nbi(fetch, source, 0, pe, 0, ctx, &call)
#define FETCH_NBI(R, T) family_atomic_nbi(fetch, dest, BITS(T, value), pe, 0, ctx, &call)
#define STEP_NBI(R, T) family_atomic_nbi(fetch, dest, 1, pe, 0, ctx, &call)
#define CONDITIONAL_NBI(R, T) family_atomic_nbi(fetch, dest, (uint64_t)value, pe, (uint64_t)cond, ctx, &call)

#define HOW_wait WAIT_FOR_CHANGE, NONE, WAITS
#define HOW_wait_until WAIT, NONE, WAITS
#define HOW_signal_wait_until WAIT_FOR_SIGNAL, NONE, WAITS
#define HOW_test TEST, NONE, 0
#define HOW_wait_until_all AWAIT, ALL, WAITS
#define HOW_wait_until_all_vector AWAIT_EACH, ALL, WAITS | VECTOR
#define HOW_wait_until_any FIND, ANY, WAITS
#define HOW_wait_until_any_vector FIND_EACH, ANY, WAITS | VECTOR
#define HOW_wait_until_some LIST, SOME, WAITS
#define HOW_wait_until_some_vector LIST_EACH, SOME, WAITS | VECTOR
#define HOW_test_all FIND, ALL, 0
#define HOW_test_all_vector FIND_EACH, ALL, VECTOR
#define HOW_test_any FIND, ANY, 0
#define HOW_test_any_vector FIND_EACH, ANY, VECTOR
#define HOW_test_some LIST, SOME, 0
#define HOW_test_some_vector LIST_EACH, SOME, VECTOR
#define WAIT_FOR_CHANGE(R, T) family_wait(ivar, SHMEM_CMP_NE, (uint64_t)cmp_value, &call)
#define WAIT(R, T) family_wait(ivar, cmp, (uint64_t)cmp_value, &call)
#define WAIT_FOR_SIGNAL(R, T) return family_wait(sig_addr, cmp, cmp_value, &call)
#define TEST(R, T) return family_test(ivar, cmp, (uint64_t)cmp_value, &call)
#define AWAIT(R, T) family_watch(ivars, nelems, NULL, status, cmp, &cmp_value, &call)
#define AWAIT_EACH(R, T) family_watch(ivars, nelems, NULL, status, cmp, cmp_values, &call)
#define FIND(R, T) return (R)AWAIT(R, T)
#define FIND_EACH(R, T) return (R)AWAIT_EACH(R, T)
#define LIST(R, T) return family_watch(ivars, nelems, indices, status, cmp, &cmp_value, &call)
#define LIST_EACH(R, T) return family_watch(ivars, nelems, indices, status, cmp, cmp_values, &call)

#define HOW_broadcast TEAM_BROADCAST, NONE, 0
#define HOW_broadcast_set SET_BROADCAST, NONE, 0
#define HOW_collect TEAM_COLLECT, NONE, UNEQUAL
#define HOW_collect_set SET_COLLECT, NONE, UNEQUAL
#define HOW_fcollect TEAM_COLLECT, NONE, 0
#define HOW_fcollect_set SET_COLLECT, NONE, 0
#define HOW_alltoall TEAM_ALLTOALL, NONE, 0
#define HOW_alltoall_set SET_ALLTOALL, NONE, 0
#define HOW_alltoalls TEAM_ALLTOALLS, NONE, 0
#define HOW_alltoalls_set SET_ALLTOALLS, NONE, 0
#define HOW_and_reduce TEAM_REDUCE, AND, 0
#define HOW_and_to_all SET_REDUCE, AND, 0
#define HOW_or_reduce TEAM_REDUCE, OR, 0
#define HOW_or_to_all SET_REDUCE, OR, 0
#define HOW_xor_reduce TEAM_REDUCE, XOR, 0
#define HOW_xor_to_all SET_REDUCE, XOR, 0
#define HOW_max_reduce TEAM_REDUCE, MAX, 0
#define HOW_max_to_all SET_REDUCE, MAX, 0
#define HOW_min_reduce TEAM_REDUCE, MIN, 0
#define HOW_min_to_all SET_REDUCE, MIN, 0
#define HOW_sum_reduce TEAM_REDUCE, SUM, 0
#define HOW_sum_to_all SET_REDUCE, SUM, 0
#define HOW_prod_reduce TEAM_REDUCE, PROD, 0
#define HOW_prod_to_all SET_REDUCE, PROD, 0
#define HOW_sum_inscan TEAM_REDUCE, SUM, INCLUSIVE
#define HOW_sum_exscan TEAM_REDUCE, SUM, EXCLUSIVE
#define TEAM (&(group_t){team, 0, 0, 0})
#define SET ((void)pSync, &(group_t){ACTIVE_SET, PE_start, logPE_stride, PE_size})
#define TEAM_BROADCAST(R, T) return family_broadcast(TEAM, dest, source, nelems, PE_root, &call)
#define SET_BROADCAST(R, T) family_broadcast(SET, dest, source, nelems, PE_root, &call)
#define TEAM_COLLECT(R, T) return family_collect(TEAM, dest, source, nelems, &call)
#define SET_COLLECT(R, T) family_collect(SET, dest, source, nelems, &call)
#define TEAM_ALLTOALL(R, T) return family_alltoall(TEAM, dest, source, 1, 1, nelems, &call)
#define SET_ALLTOALL(R, T) family_alltoall(SET, dest, source, 1, 1, nelems, &call)
#define TEAM_ALLTOALLS(R, T) return family_alltoall(TEAM, dest, source, dst, sst, nelems, &call)
#define SET_ALLTOALLS(R, T) family_alltoall(SET, dest, source, dst, sst, nelems, &call)
#define TEAM_REDUCE(R, T) return family_reduce(TEAM, dest, source, (ptrdiff_t)nelems, &call)
#define SET_REDUCE(R, T) (void)pWrk, family_reduce(SET, dest, source, nreduce, &call)

/* The name is in parentheses, since some are macros too. */
#define FUNCTION(R, name, T, Z, parameters, prelude, body, op, flags) \
    R(name) parameters { \
        static call_t call = {#name, Z, KIND(T), op, flags}; \
        prelude; \
        body(R, T); \
    }
#define EXPANDED(...) FUNCTION(__VA_ARGS__)
#define ON_DEFAULT_CONTEXT __attribute__((unused)) shmem_ctx_t ctx = SHMEM_CTX_DEFAULT
#define DEFINE(R, name, operation, T, Z, parameters, arguments) \
    EXPANDED(R, shmem##name, T, Z, parameters, ON_DEFAULT_CONTEXT, HOW##operation)
#define DEFINE_CTX(R, name, operation, T, Z, parameters, arguments) \
    DEFINE(R, name, operation, T, Z, parameters, arguments) \
    EXPANDED(R, shmem_ctx##name, T, Z, (shmem_ctx_t ctx, SHMEM__LIST parameters), , HOW##operation)

SHMEM__TYPED_ROWS(DEFINE)
SHMEM__UNNAMED_ROWS(DEFINE)

/* The level is for a profiler, which replaces this function. */
void shmem_pcontrol(int level, ...) { (void)level; }

/* Combines `right` into `left`. They may have any alignment. As for the other reals, NaN wins. */
__attribute__((visibility("hidden"))) void combine_long_doubles(uint8_t op, char *left, const char *right,
                                                                size_t bytes) {
    for (size_t at = 0; at < bytes; at += sizeof(long double)) {
        long double a, b;
        memcpy(&a, left + at, sizeof a);
        memcpy(&b, right + at, sizeof b);
        a = op == SUM ? a + b : op == PROD ? a * b : (op == MIN ? b < a : b > a) || b != b ? b : a;
        memcpy(left + at, &a, sizeof a);
    }
}

/* Before the program can add fork handlers of its own: see memory/fork.rs. */
__attribute__((constructor(101))) static void on_load(void) { watch_forks(); }
