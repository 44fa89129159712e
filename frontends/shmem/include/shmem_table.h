/* The functions of OpenSHMEM, as one table. shmem.h and pshmem.h declare them from it, and the library
 * defines the typed ones from it. Do not include this file yourself.
 *
 * A row is F(result, name, operation, type, element bytes, (parameters), (arguments)). The function is
 * shmem + name. A row F##_CTX also stands for shmem_ctx + name, which takes a context first. */
#ifndef SATEEN_SHMEM_TABLE_H
#define SATEEN_SHMEM_TABLE_H

/* Types, as X(F, name, type). Those of a list are distinct in C, and each of its aliases is one of them. */

#define SHMEM__DEPRECATED_ATOMIC_TYPES(X, F) X(F, _int, int) X(F, _long, long) X(F, _longlong, long long)
#define SHMEM__WIDE_UNSIGNED_TYPES(X, F) \
    X(F, _uint, unsigned int) X(F, _ulong, unsigned long) X(F, _ulonglong, unsigned long long)
#define SHMEM__FLOAT_TYPES(X, F) X(F, _float, float) X(F, _double, double)

#define SHMEM__ATOMIC_TYPES(X, F) SHMEM__DEPRECATED_ATOMIC_TYPES(X, F) SHMEM__WIDE_UNSIGNED_TYPES(X, F)
#define SHMEM__EXTENDED_TYPES(X, F) SHMEM__ATOMIC_TYPES(X, F) SHMEM__FLOAT_TYPES(X, F)
#define SHMEM__WAIT_TYPES(X, F) \
    SHMEM__ATOMIC_TYPES(X, F) X(F, _short, short) X(F, _ushort, unsigned short)
#define SHMEM__BITWISE_TYPES(X, F) \
    SHMEM__WIDE_UNSIGNED_TYPES(X, F) X(F, _int32, int32_t) X(F, _int64, int64_t)
#define SHMEM__INTEGER_TYPES(X, F) \
    SHMEM__WAIT_TYPES(X, F) X(F, _char, char) X(F, _schar, signed char) X(F, _uchar, unsigned char)
#define SHMEM__REAL_TYPES(X, F) \
    SHMEM__INTEGER_TYPES(X, F) SHMEM__FLOAT_TYPES(X, F) X(F, _longdouble, long double)
#define SHMEM__NUMBER_TYPES(X, F) \
    SHMEM__REAL_TYPES(X, F) X(F, _complexf, float _Complex) X(F, _complexd, double _Complex)

#define SHMEM__BITWISE_ALIASES(X, F) X(F, _uint32, uint32_t) X(F, _uint64, uint64_t)
#define SHMEM__ATOMIC_ALIASES(X, F) \
    SHMEM__BITWISE_ALIASES(X, F) X(F, _int32, int32_t) X(F, _int64, int64_t) \
    X(F, _size, size_t) X(F, _ptrdiff, ptrdiff_t)
#define SHMEM__INTEGER_ALIASES(X, F) \
    SHMEM__ATOMIC_ALIASES(X, F) X(F, _int8, int8_t) X(F, _int16, int16_t) \
    X(F, _uint8, uint8_t) X(F, _uint16, uint16_t)

/* Put and get. N is a type's name and S a size's, of which one is empty. Z is the element's bytes. */

#define SHMEM__COPY(F, name, operation, T, Z) \
    F##_CTX(void, name, operation, T, Z, (T *dest, const T *source, size_t nelems, int pe), \
            (dest, source, nelems, pe))
#define SHMEM__SIGNALLED(F, name, operation, T, Z) \
    F##_CTX(void, name, operation, T, Z, \
            (T *dest, const T *source, size_t nelems, uint64_t *sig_addr, uint64_t signal, int sig_op, int pe), \
            (dest, source, nelems, sig_addr, signal, sig_op, pe))
#define SHMEM__INTERLEAVED(F, name, operation, T, Z) \
    F##_CTX(void, name, operation, T, Z, \
            (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe), \
            (dest, source, dst, sst, nelems, pe))
#define SHMEM__BLOCKS(F, name, operation, T, Z) \
    F##_CTX(void, name, operation, T, Z, \
            (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t nblocks, int pe), \
            (dest, source, dst, sst, bsize, nblocks, pe))

#define SHMEM__CONTIGUOUS(F, N, S, T, Z) \
    SHMEM__COPY(F, N##_put##S, _put, T, Z) \
    SHMEM__COPY(F, N##_get##S, _get, T, Z) \
    SHMEM__COPY(F, N##_put##S##_nbi, _put_nbi, T, Z) \
    SHMEM__COPY(F, N##_get##S##_nbi, _get_nbi, T, Z) \
    SHMEM__SIGNALLED(F, N##_put##S##_signal, _put_signal, T, Z) \
    SHMEM__SIGNALLED(F, N##_put##S##_signal_nbi, _put_signal_nbi, T, Z)
#define SHMEM__STRIDED(F, N, S, T, Z) \
    SHMEM__INTERLEAVED(F, N##_iput##S, _iput, T, Z) \
    SHMEM__INTERLEAVED(F, N##_iget##S, _iget, T, Z) \
    SHMEM__BLOCKS(F, N##_ibput##S, _ibput, T, Z) \
    SHMEM__BLOCKS(F, N##_ibget##S, _ibget, T, Z)
#define SHMEM__SIZED(F, S) SHMEM__CONTIGUOUS(F, , S, void, S / 8) SHMEM__STRIDED(F, , S, void, S / 8)
#define SHMEM__TRANSFERS(F, N, T) \
    SHMEM__CONTIGUOUS(F, N, , T, sizeof(T)) \
    SHMEM__STRIDED(F, N, , T, sizeof(T)) \
    F##_CTX(void, N##_p, _p, T, sizeof(T), (T *dest, T value, int pe), (dest, value, pe)) \
    F##_CTX(T, N##_g, _g, T, sizeof(T), (const T *source, int pe), (source, pe))

/* Atomics. */

#define SHMEM__ROW(F, R, N, operation, T, parameters, arguments) \
    F(R, N##operation, operation, T, sizeof(T), parameters, arguments)
#define SHMEM__READ(F, N, operation, T) \
    SHMEM__ROW(F, T, N, operation, T, (const T *source, int pe), (source, pe))
#define SHMEM__STEP(F, R, N, operation, T) SHMEM__ROW(F, R, N, operation, T, (T *dest, int pe), (dest, pe))
#define SHMEM__UPDATE(F, R, N, operation, T) \
    SHMEM__ROW(F, R, N, operation, T, (T *dest, T value, int pe), (dest, value, pe))
#define SHMEM__CONDITIONAL(F, N, operation, T) \
    SHMEM__ROW(F, T, N, operation, T, (T *dest, T cond, T value, int pe), (dest, cond, value, pe))
#define SHMEM__UPDATE_NBI(F, N, operation, T) \
    SHMEM__ROW(F, void, N, operation, T, (T *fetch, T *dest, T value, int pe), (fetch, dest, value, pe))
#define SHMEM__UPDATES(F, N, operation, T) \
    SHMEM__UPDATE(F##_CTX, void, N, _atomic##operation, T) \
    SHMEM__UPDATE(F##_CTX, T, N, _atomic_fetch##operation, T) \
    SHMEM__UPDATE_NBI(F##_CTX, N, _atomic_fetch##operation##_nbi, T)

#define SHMEM__ATOMICS(F, N, T) \
    SHMEM__UPDATES(F, N, _add, T) \
    SHMEM__STEP(F##_CTX, void, N, _atomic_inc, T) \
    SHMEM__STEP(F##_CTX, T, N, _atomic_fetch_inc, T) \
    SHMEM__ROW(F##_CTX, void, N, _atomic_fetch_inc_nbi, T, (T *fetch, T *dest, int pe), (fetch, dest, pe)) \
    SHMEM__CONDITIONAL(F##_CTX, N, _atomic_compare_swap, T) \
    SHMEM__ROW(F##_CTX, void, N, _atomic_compare_swap_nbi, T, (T *fetch, T *dest, T cond, T value, int pe), \
               (fetch, dest, cond, value, pe))
#define SHMEM__EXTENDED_ATOMICS(F, N, T) \
    SHMEM__READ(F##_CTX, N, _atomic_fetch, T) \
    SHMEM__ROW(F##_CTX, void, N, _atomic_fetch_nbi, T, (T *fetch, const T *source, int pe), (fetch, source, pe)) \
    SHMEM__UPDATE(F##_CTX, void, N, _atomic_set, T) \
    SHMEM__UPDATE(F##_CTX, T, N, _atomic_swap, T) \
    SHMEM__UPDATE_NBI(F##_CTX, N, _atomic_swap_nbi, T)
#define SHMEM__BITWISE_ATOMICS(F, N, T) \
    SHMEM__UPDATES(F, N, _and, T) SHMEM__UPDATES(F, N, _or, T) SHMEM__UPDATES(F, N, _xor, T)
#define SHMEM__DEPRECATED_ATOMICS(F, N, T) \
    SHMEM__UPDATE(F, void, N, _add, T) SHMEM__UPDATE(F, T, N, _fadd, T) \
    SHMEM__STEP(F, void, N, _inc, T) SHMEM__STEP(F, T, N, _finc, T) SHMEM__CONDITIONAL(F, N, _cswap, T)
#define SHMEM__DEPRECATED_EXTENDED_ATOMICS(F, N, T) \
    SHMEM__READ(F, N, _fetch, T) SHMEM__UPDATE(F, void, N, _set, T) SHMEM__UPDATE(F, T, N, _swap, T)

/* Waits and tests. */

#define SHMEM__MANY(F, R, N, operation, T) \
    SHMEM__ROW(F, R, N, operation, T, (T *ivars, size_t nelems, const int *status, int cmp, T cmp_value), \
               (ivars, nelems, status, cmp, cmp_value)) \
    SHMEM__ROW(F, R, N, operation##_vector, T, \
               (T *ivars, size_t nelems, const int *status, int cmp, const T *cmp_values), \
               (ivars, nelems, status, cmp, cmp_values))
#define SHMEM__SOME(F, N, operation, T) \
    SHMEM__ROW(F, size_t, N, operation, T, \
               (T *ivars, size_t nelems, size_t *indices, const int *status, int cmp, T cmp_value), \
               (ivars, nelems, indices, status, cmp, cmp_value)) \
    SHMEM__ROW(F, size_t, N, operation##_vector, T, \
               (T *ivars, size_t nelems, size_t *indices, const int *status, int cmp, const T *cmp_values), \
               (ivars, nelems, indices, status, cmp, cmp_values))
#define SHMEM__WAITS(F, N, T) \
    SHMEM__ROW(F, void, N, _wait, T, (T *ivar, T cmp_value), (ivar, cmp_value)) \
    SHMEM__ROW(F, void, N, _wait_until, T, (T *ivar, int cmp, T cmp_value), (ivar, cmp, cmp_value)) \
    SHMEM__ROW(F, int, N, _test, T, (T *ivar, int cmp, T cmp_value), (ivar, cmp, cmp_value)) \
    SHMEM__MANY(F, void, N, _wait_until_all, T) SHMEM__MANY(F, int, N, _test_all, T) \
    SHMEM__MANY(F, size_t, N, _wait_until_any, T) SHMEM__MANY(F, size_t, N, _test_any, T) \
    SHMEM__SOME(F, N, _wait_until_some, T) SHMEM__SOME(F, N, _test_some, T)

/* Collectives on teams, and the deprecated ones on active sets. */

#define SHMEM__ON_TEAM(F, name, operation, T, Z) \
    F(int, name, operation, T, Z, (shmem_team_t team, T *dest, const T *source, size_t nelems), \
      (team, dest, source, nelems))
#define SHMEM__TEAM_MOVES(F, N, S, T, Z) \
    F(int, N##_broadcast##S, _broadcast, T, Z, \
      (shmem_team_t team, T *dest, const T *source, size_t nelems, int PE_root), \
      (team, dest, source, nelems, PE_root)) \
    SHMEM__ON_TEAM(F, N##_collect##S, _collect, T, Z) \
    SHMEM__ON_TEAM(F, N##_fcollect##S, _fcollect, T, Z) \
    SHMEM__ON_TEAM(F, N##_alltoall##S, _alltoall, T, Z) \
    F(int, N##_alltoalls##S, _alltoalls, T, Z, \
      (shmem_team_t team, T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems), \
      (team, dest, source, dst, sst, nelems))
#define SHMEM__MOVES(F, N, T) SHMEM__TEAM_MOVES(F, N, , T, sizeof(T))

#define SHMEM__ON_SET(F, operation, S) \
    F(void, operation##S, operation##_set, void, S / 8, \
      (void *dest, const void *source, size_t nelems, int PE_start, int logPE_stride, int PE_size, long *pSync), \
      (dest, source, nelems, PE_start, logPE_stride, PE_size, pSync))
#define SHMEM__SET_MOVES(F, S) \
    F(void, _broadcast##S, _broadcast_set, void, S / 8, \
      (void *dest, const void *source, size_t nelems, int PE_root, int PE_start, int logPE_stride, int PE_size, \
       long *pSync), \
      (dest, source, nelems, PE_root, PE_start, logPE_stride, PE_size, pSync)) \
    SHMEM__ON_SET(F, _collect, S) SHMEM__ON_SET(F, _fcollect, S) SHMEM__ON_SET(F, _alltoall, S) \
    F(void, _alltoalls##S, _alltoalls_set, void, S / 8, \
      (void *dest, const void *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int PE_start, \
       int logPE_stride, int PE_size, long *pSync), \
      (dest, source, dst, sst, nelems, PE_start, logPE_stride, PE_size, pSync))

#define SHMEM__REDUCTION(F, N, operation, T) \
    SHMEM__ON_TEAM(F, N##operation##_reduce, operation##_reduce, T, sizeof(T)) \
    SHMEM__ROW(F, void, N, operation##_to_all, T, \
               (T *dest, const T *source, int nreduce, int PE_start, int logPE_stride, int PE_size, T *pWrk, \
                long *pSync), \
               (dest, source, nreduce, PE_start, logPE_stride, PE_size, pWrk, pSync))
#define SHMEM__BITWISE_REDUCTIONS(F, N, T) \
    SHMEM__REDUCTION(F, N, _and, T) SHMEM__REDUCTION(F, N, _or, T) SHMEM__REDUCTION(F, N, _xor, T)
#define SHMEM__EXTREMES(F, N, T) SHMEM__REDUCTION(F, N, _max, T) SHMEM__REDUCTION(F, N, _min, T)
#define SHMEM__ARITHMETIC(F, N, T) \
    SHMEM__REDUCTION(F, N, _sum, T) SHMEM__REDUCTION(F, N, _prod, T) \
    SHMEM__ON_TEAM(F, N##_sum_inscan, _sum_inscan, T, sizeof(T)) \
    SHMEM__ON_TEAM(F, N##_sum_exscan, _sum_exscan, T, sizeof(T))

/* The rows whose types are distinct, and so can be told apart by overloading. */
#define SHMEM__DISTINCT_ROWS(F) \
    SHMEM__REAL_TYPES(SHMEM__TRANSFERS, F) \
    SHMEM__ATOMIC_TYPES(SHMEM__ATOMICS, F) \
    SHMEM__EXTENDED_TYPES(SHMEM__EXTENDED_ATOMICS, F) \
    SHMEM__BITWISE_TYPES(SHMEM__BITWISE_ATOMICS, F) \
    SHMEM__DEPRECATED_ATOMIC_TYPES(SHMEM__DEPRECATED_ATOMICS, F) \
    SHMEM__DEPRECATED_ATOMIC_TYPES(SHMEM__DEPRECATED_EXTENDED_ATOMICS, F) \
    SHMEM__FLOAT_TYPES(SHMEM__DEPRECATED_EXTENDED_ATOMICS, F) \
    SHMEM__WAIT_TYPES(SHMEM__WAITS, F) \
    SHMEM__REAL_TYPES(SHMEM__MOVES, F) \
    SHMEM__INTEGER_TYPES(SHMEM__BITWISE_REDUCTIONS, F) \
    SHMEM__REAL_TYPES(SHMEM__EXTREMES, F) \
    SHMEM__NUMBER_TYPES(SHMEM__ARITHMETIC, F)

#define SHMEM__TYPED_ROWS(F) \
    SHMEM__DISTINCT_ROWS(F) \
    SHMEM__INTEGER_ALIASES(SHMEM__TRANSFERS, F) \
    SHMEM__CONTIGUOUS(F, , mem, void, 1) \
    SHMEM__SIZED(F, 8) SHMEM__SIZED(F, 16) SHMEM__SIZED(F, 32) SHMEM__SIZED(F, 64) SHMEM__SIZED(F, 128) \
    SHMEM__ATOMIC_ALIASES(SHMEM__ATOMICS, F) \
    SHMEM__ATOMIC_ALIASES(SHMEM__EXTENDED_ATOMICS, F) \
    SHMEM__BITWISE_ALIASES(SHMEM__BITWISE_ATOMICS, F) \
    SHMEM__UPDATE(F##_CTX, void, , _signal_add, uint64_t) \
    SHMEM__UPDATE(F##_CTX, void, , _signal_set, uint64_t) \
    SHMEM__ATOMIC_ALIASES(SHMEM__WAITS, F) \
    SHMEM__ROW(F, uint64_t, , _signal_wait_until, uint64_t, (uint64_t *sig_addr, int cmp, uint64_t cmp_value), \
               (sig_addr, cmp, cmp_value)) \
    SHMEM__INTEGER_ALIASES(SHMEM__MOVES, F) \
    SHMEM__TEAM_MOVES(F, , mem, void, 1) \
    SHMEM__SET_MOVES(F, 32) SHMEM__SET_MOVES(F, 64) \
    SHMEM__INTEGER_ALIASES(SHMEM__BITWISE_REDUCTIONS, F) \
    SHMEM__INTEGER_ALIASES(SHMEM__EXTREMES, F) \
    SHMEM__INTEGER_ALIASES(SHMEM__ARITHMETIC, F)

/* Deprecated functions on a long. In C++, overloads have these names. */
#define SHMEM__UNNAMED_ROWS(F) \
    SHMEM__UPDATE(F, long, , _swap, long) \
    SHMEM__ROW(F, void, , _wait, long, (long *ivar, long cmp_value), (ivar, cmp_value)) \
    SHMEM__ROW(F, void, , _wait_until, long, (long *ivar, int cmp, long cmp_value), (ivar, cmp, cmp_value))

/* The functions that have no typed forms, as X(result, name, (parameters)). */
#define SHMEM__UNTYPED(X) \
    X(void, shmem_init, (void)) \
    X(int, shmem_init_thread, (int requested, int *provided)) \
    X(void, shmem_query_thread, (int *provided)) \
    X(void, shmem_query_initialized, (int *initialized)) \
    X(void, shmem_finalize, (void)) \
    X(SHMEM__NO_RETURN void, shmem_global_exit, (int status)) \
    X(int, shmem_my_pe, (void)) \
    X(int, shmem_n_pes, (void)) \
    X(int, shmem_pe_accessible, (int pe)) \
    X(int, shmem_addr_accessible, (const void *addr, int pe)) \
    X(void *, shmem_ptr, (const void *dest, int pe)) \
    X(void, shmem_info_get_version, (int *major, int *minor)) \
    X(void, shmem_info_get_name, (char *name)) \
    X(void, shmem_pcontrol, (int level, ...)) \
    \
    X(void *, shmem_malloc, (size_t size)) \
    X(void *, shmem_malloc_with_hints, (size_t size, long hints)) \
    X(void *, shmem_calloc, (size_t count, size_t size)) \
    X(void *, shmem_align, (size_t alignment, size_t size)) \
    X(void *, shmem_realloc, (void *ptr, size_t size)) \
    X(void, shmem_free, (void *ptr)) \
    \
    X(int, shmem_team_my_pe, (shmem_team_t team)) \
    X(int, shmem_team_n_pes, (shmem_team_t team)) \
    X(int, shmem_team_get_config, (shmem_team_t team, long config_mask, shmem_team_config_t *config)) \
    X(int, shmem_team_translate_pe, (shmem_team_t src_team, int src_pe, shmem_team_t dest_team)) \
    X(int, shmem_team_split_strided, \
      (shmem_team_t parent_team, int start, int stride, int size, const shmem_team_config_t *config, \
       long config_mask, shmem_team_t *new_team)) \
    X(int, shmem_team_split_2d, \
      (shmem_team_t parent_team, int xrange, const shmem_team_config_t *xaxis_config, long xaxis_mask, \
       shmem_team_t *xaxis_team, const shmem_team_config_t *yaxis_config, long yaxis_mask, \
       shmem_team_t *yaxis_team)) \
    X(void, shmem_team_destroy, (shmem_team_t team)) \
    X(void *, shmem_team_ptr, (shmem_team_t team, const void *dest, int pe)) \
    \
    X(int, shmem_ctx_create, (long options, shmem_ctx_t *ctx)) \
    X(int, shmem_team_create_ctx, (shmem_team_t team, long options, shmem_ctx_t *ctx)) \
    X(void, shmem_ctx_destroy, (shmem_ctx_t ctx)) \
    X(int, shmem_ctx_get_team, (shmem_ctx_t ctx, shmem_team_t *team)) \
    X(void, shmem_ctx_session_start, \
      (shmem_ctx_t ctx, long options, const shmem_ctx_session_config_t *config, long config_mask)) \
    X(void, shmem_ctx_session_stop, (shmem_ctx_t ctx)) \
    \
    X(void, shmem_fence, (void)) \
    X(void, shmem_ctx_fence, (shmem_ctx_t ctx)) \
    X(void, shmem_quiet, (void)) \
    X(void, shmem_ctx_quiet, (shmem_ctx_t ctx)) \
    X(void, shmem_pe_quiet, (const int *target_pes, size_t npes)) \
    X(void, shmem_ctx_pe_quiet, (shmem_ctx_t ctx, const int *target_pes, size_t npes)) \
    X(uint64_t, shmem_signal_fetch, (const uint64_t *sig_addr)) \
    X(void, shmem_set_lock, (long *lock)) \
    X(int, shmem_test_lock, (long *lock)) \
    X(void, shmem_clear_lock, (long *lock)) \
    X(void, shmem_barrier_all, (void)) \
    X(void, shmem_sync_all, (void)) \
    X(int, shmem_team_sync, (shmem_team_t team)) \
    \
    X(void, shmem_barrier, (int PE_start, int logPE_stride, int PE_size, long *pSync)) \
    X(void, shmem_sync, (int PE_start, int logPE_stride, int PE_size, long *pSync)) \
    X(void, start_pes, (int npes)) \
    X(int, _my_pe, (void)) \
    X(int, _num_pes, (void)) \
    X(void *, shmalloc, (size_t size)) \
    X(void *, shmemalign, (size_t alignment, size_t size)) \
    X(void *, shrealloc, (void *ptr, size_t size)) \
    X(void, shfree, (void *ptr)) \
    X(void, shmem_clear_cache_inv, (void)) \
    X(void, shmem_set_cache_inv, (void)) \
    X(void, shmem_clear_cache_line_inv, (void *dest)) \
    X(void, shmem_set_cache_line_inv, (void *dest)) \
    X(void, shmem_udcflush, (void)) \
    X(void, shmem_udcflush_line, (void *dest))

#define SHMEM__LIST(...) __VA_ARGS__

#endif
