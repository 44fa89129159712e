/* The forms that choose a function by the type of its data: overloads in C++, and macros in C11. Do not
 * include this file yourself. */
#ifndef SATEEN_SHMEM_GENERIC_H
#define SATEEN_SHMEM_GENERIC_H

#ifdef __cplusplus

#define SHMEM__OVERLOAD(R, name, operation, T, Z, parameters, arguments) \
    SHMEM__EXTENSION inline R shmem##operation parameters { return shmem##name arguments; }
#define SHMEM__OVERLOAD_WITH_CTX(R, name, operation, parameters, arguments) \
    inline R shmem##operation(shmem_ctx_t ctx, SHMEM__LIST parameters) { \
        return shmem_ctx##name(ctx, SHMEM__LIST arguments); \
    }
#define SHMEM__OVERLOAD_CTX(R, name, operation, T, Z, parameters, arguments) \
    SHMEM__OVERLOAD(R, name, operation, T, Z, parameters, arguments) \
    SHMEM__OVERLOAD_WITH_CTX(R, name, operation, parameters, arguments)

extern "C++" {
SHMEM__DISTINCT_ROWS(SHMEM__OVERLOAD)
SHMEM__OVERLOAD_WITH_CTX(void, _signal_add, _signal_add, (uint64_t *dest, uint64_t value, int pe), (dest, value, pe))
SHMEM__OVERLOAD_WITH_CTX(void, _signal_set, _signal_set, (uint64_t *dest, uint64_t value, int pe), (dest, value, pe))
inline int shmem_sync(shmem_team_t team) { return shmem_team_sync(team); }
}

#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L

/* SHMEM__AFTER_n gives its argument n + 1. */
#define SHMEM__AFTER_3(_1, _2, _3, chosen, ...) chosen
#define SHMEM__AFTER_4(_1, _2, _3, _4, chosen, ...) chosen
#define SHMEM__AFTER_5(_1, _2, _3, _4, _5, chosen, ...) chosen
#define SHMEM__AFTER_6(_1, _2, _3, _4, _5, _6, chosen, ...) chosen
#define SHMEM__AFTER_7(_1, _2, _3, _4, _5, _6, _7, chosen, ...) chosen
#define SHMEM__AFTER_8(_1, _2, _3, _4, _5, _6, _7, _8, chosen, ...) chosen

#define SHMEM__CHOICE(operation, N, T) , T: shmem##N##operation
#define SHMEM__CTX_CHOICE(operation, N, T) , T: shmem_ctx##N##operation
#define SHMEM__BY_FIRST(types, operation, data, ...) \
    _Generic(*(data) types(SHMEM__CHOICE, operation))(data, __VA_ARGS__)
#define SHMEM__ON_CTX(types, operation, ctx, data, ...) \
    _Generic(*(data) types(SHMEM__CTX_CHOICE, operation))(ctx, data, __VA_ARGS__)
#define SHMEM__BY_SECOND(types, operation, team, data, ...) \
    _Generic(*(data) types(SHMEM__CHOICE, operation))(team, data, __VA_ARGS__)
/* A call with all of `most` arguments begins with a context. */
#define SHMEM__BY_COUNT(most, types, operation, ...) \
    SHMEM__AFTER_##most(__VA_ARGS__, SHMEM__ON_CTX, SHMEM__BY_FIRST, )(types, operation, __VA_ARGS__)

#define shmem_put(...) SHMEM__BY_COUNT(5, SHMEM__REAL_TYPES, _put, __VA_ARGS__)
#define shmem_get(...) SHMEM__BY_COUNT(5, SHMEM__REAL_TYPES, _get, __VA_ARGS__)
#define shmem_put_nbi(...) SHMEM__BY_COUNT(5, SHMEM__REAL_TYPES, _put_nbi, __VA_ARGS__)
#define shmem_get_nbi(...) SHMEM__BY_COUNT(5, SHMEM__REAL_TYPES, _get_nbi, __VA_ARGS__)
#define shmem_p(...) SHMEM__BY_COUNT(4, SHMEM__REAL_TYPES, _p, __VA_ARGS__)
#define shmem_g(...) SHMEM__BY_COUNT(3, SHMEM__REAL_TYPES, _g, __VA_ARGS__)
#define shmem_iput(...) SHMEM__BY_COUNT(7, SHMEM__REAL_TYPES, _iput, __VA_ARGS__)
#define shmem_iget(...) SHMEM__BY_COUNT(7, SHMEM__REAL_TYPES, _iget, __VA_ARGS__)
#define shmem_ibput(...) SHMEM__BY_COUNT(8, SHMEM__REAL_TYPES, _ibput, __VA_ARGS__)
#define shmem_ibget(...) SHMEM__BY_COUNT(8, SHMEM__REAL_TYPES, _ibget, __VA_ARGS__)
#define shmem_put_signal(...) SHMEM__BY_COUNT(8, SHMEM__REAL_TYPES, _put_signal, __VA_ARGS__)
#define shmem_put_signal_nbi(...) SHMEM__BY_COUNT(8, SHMEM__REAL_TYPES, _put_signal_nbi, __VA_ARGS__)

#define shmem_atomic_add(...) SHMEM__BY_COUNT(4, SHMEM__ATOMIC_TYPES, _atomic_add, __VA_ARGS__)
#define shmem_atomic_fetch_add(...) SHMEM__BY_COUNT(4, SHMEM__ATOMIC_TYPES, _atomic_fetch_add, __VA_ARGS__)
#define shmem_atomic_fetch_add_nbi(...) SHMEM__BY_COUNT(5, SHMEM__ATOMIC_TYPES, _atomic_fetch_add_nbi, __VA_ARGS__)
#define shmem_atomic_inc(...) SHMEM__BY_COUNT(3, SHMEM__ATOMIC_TYPES, _atomic_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc(...) SHMEM__BY_COUNT(3, SHMEM__ATOMIC_TYPES, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc_nbi(...) SHMEM__BY_COUNT(4, SHMEM__ATOMIC_TYPES, _atomic_fetch_inc_nbi, __VA_ARGS__)
#define shmem_atomic_compare_swap(...) SHMEM__BY_COUNT(5, SHMEM__ATOMIC_TYPES, _atomic_compare_swap, __VA_ARGS__)
#define shmem_atomic_compare_swap_nbi(...) \
    SHMEM__BY_COUNT(6, SHMEM__ATOMIC_TYPES, _atomic_compare_swap_nbi, __VA_ARGS__)

#define shmem_atomic_fetch(...) SHMEM__BY_COUNT(3, SHMEM__EXTENDED_TYPES, _atomic_fetch, __VA_ARGS__)
#define shmem_atomic_fetch_nbi(...) SHMEM__BY_COUNT(4, SHMEM__EXTENDED_TYPES, _atomic_fetch_nbi, __VA_ARGS__)
#define shmem_atomic_set(...) SHMEM__BY_COUNT(4, SHMEM__EXTENDED_TYPES, _atomic_set, __VA_ARGS__)
#define shmem_atomic_swap(...) SHMEM__BY_COUNT(4, SHMEM__EXTENDED_TYPES, _atomic_swap, __VA_ARGS__)
#define shmem_atomic_swap_nbi(...) SHMEM__BY_COUNT(5, SHMEM__EXTENDED_TYPES, _atomic_swap_nbi, __VA_ARGS__)

#define shmem_atomic_and(...) SHMEM__BY_COUNT(4, SHMEM__BITWISE_TYPES, _atomic_and, __VA_ARGS__)
#define shmem_atomic_fetch_and(...) SHMEM__BY_COUNT(4, SHMEM__BITWISE_TYPES, _atomic_fetch_and, __VA_ARGS__)
#define shmem_atomic_fetch_and_nbi(...) SHMEM__BY_COUNT(5, SHMEM__BITWISE_TYPES, _atomic_fetch_and_nbi, __VA_ARGS__)
#define shmem_atomic_or(...) SHMEM__BY_COUNT(4, SHMEM__BITWISE_TYPES, _atomic_or, __VA_ARGS__)
#define shmem_atomic_fetch_or(...) SHMEM__BY_COUNT(4, SHMEM__BITWISE_TYPES, _atomic_fetch_or, __VA_ARGS__)
#define shmem_atomic_fetch_or_nbi(...) SHMEM__BY_COUNT(5, SHMEM__BITWISE_TYPES, _atomic_fetch_or_nbi, __VA_ARGS__)
#define shmem_atomic_xor(...) SHMEM__BY_COUNT(4, SHMEM__BITWISE_TYPES, _atomic_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor(...) SHMEM__BY_COUNT(4, SHMEM__BITWISE_TYPES, _atomic_fetch_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor_nbi(...) SHMEM__BY_COUNT(5, SHMEM__BITWISE_TYPES, _atomic_fetch_xor_nbi, __VA_ARGS__)

#define shmem_signal_add(...) SHMEM__AFTER_4(__VA_ARGS__, shmem_ctx_signal_add, shmem_signal_add, )(__VA_ARGS__)
#define shmem_signal_set(...) SHMEM__AFTER_4(__VA_ARGS__, shmem_ctx_signal_set, shmem_signal_set, )(__VA_ARGS__)
#define shmem_sync(...) SHMEM__AFTER_4(__VA_ARGS__, shmem_sync, , , shmem_team_sync, )(__VA_ARGS__)

#define shmem_wait(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _wait, __VA_ARGS__)
#define shmem_wait_until(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _wait_until, __VA_ARGS__)
#define shmem_test(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _test, __VA_ARGS__)
#define shmem_wait_until_all(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _wait_until_all, __VA_ARGS__)
#define shmem_wait_until_all_vector(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _wait_until_all_vector, __VA_ARGS__)
#define shmem_wait_until_any(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _wait_until_any, __VA_ARGS__)
#define shmem_wait_until_any_vector(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _wait_until_any_vector, __VA_ARGS__)
#define shmem_wait_until_some(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _wait_until_some, __VA_ARGS__)
#define shmem_wait_until_some_vector(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _wait_until_some_vector, __VA_ARGS__)
#define shmem_test_all(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _test_all, __VA_ARGS__)
#define shmem_test_all_vector(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _test_all_vector, __VA_ARGS__)
#define shmem_test_any(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _test_any, __VA_ARGS__)
#define shmem_test_any_vector(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _test_any_vector, __VA_ARGS__)
#define shmem_test_some(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _test_some, __VA_ARGS__)
#define shmem_test_some_vector(...) SHMEM__BY_FIRST(SHMEM__WAIT_TYPES, _test_some_vector, __VA_ARGS__)

#define shmem_broadcast(...) SHMEM__BY_SECOND(SHMEM__REAL_TYPES, _broadcast, __VA_ARGS__)
#define shmem_collect(...) SHMEM__BY_SECOND(SHMEM__REAL_TYPES, _collect, __VA_ARGS__)
#define shmem_fcollect(...) SHMEM__BY_SECOND(SHMEM__REAL_TYPES, _fcollect, __VA_ARGS__)
#define shmem_alltoall(...) SHMEM__BY_SECOND(SHMEM__REAL_TYPES, _alltoall, __VA_ARGS__)
#define shmem_alltoalls(...) SHMEM__BY_SECOND(SHMEM__REAL_TYPES, _alltoalls, __VA_ARGS__)
#define shmem_max_reduce(...) SHMEM__BY_SECOND(SHMEM__REAL_TYPES, _max_reduce, __VA_ARGS__)
#define shmem_min_reduce(...) SHMEM__BY_SECOND(SHMEM__REAL_TYPES, _min_reduce, __VA_ARGS__)
#define shmem_and_reduce(...) SHMEM__BY_SECOND(SHMEM__INTEGER_TYPES, _and_reduce, __VA_ARGS__)
#define shmem_or_reduce(...) SHMEM__BY_SECOND(SHMEM__INTEGER_TYPES, _or_reduce, __VA_ARGS__)
#define shmem_xor_reduce(...) SHMEM__BY_SECOND(SHMEM__INTEGER_TYPES, _xor_reduce, __VA_ARGS__)
#define shmem_sum_reduce(...) SHMEM__BY_SECOND(SHMEM__NUMBER_TYPES, _sum_reduce, __VA_ARGS__)
#define shmem_prod_reduce(...) SHMEM__BY_SECOND(SHMEM__NUMBER_TYPES, _prod_reduce, __VA_ARGS__)
#define shmem_sum_inscan(...) SHMEM__BY_SECOND(SHMEM__NUMBER_TYPES, _sum_inscan, __VA_ARGS__)
#define shmem_sum_exscan(...) SHMEM__BY_SECOND(SHMEM__NUMBER_TYPES, _sum_exscan, __VA_ARGS__)

#define SHMEM__DEPRECATED_EXTENDED_TYPES(X, F) SHMEM__DEPRECATED_ATOMIC_TYPES(X, F) SHMEM__FLOAT_TYPES(X, F)
#define shmem_add(...) SHMEM__BY_FIRST(SHMEM__DEPRECATED_ATOMIC_TYPES, _add, __VA_ARGS__)
#define shmem_fadd(...) SHMEM__BY_FIRST(SHMEM__DEPRECATED_ATOMIC_TYPES, _fadd, __VA_ARGS__)
#define shmem_inc(...) SHMEM__BY_FIRST(SHMEM__DEPRECATED_ATOMIC_TYPES, _inc, __VA_ARGS__)
#define shmem_finc(...) SHMEM__BY_FIRST(SHMEM__DEPRECATED_ATOMIC_TYPES, _finc, __VA_ARGS__)
#define shmem_cswap(...) SHMEM__BY_FIRST(SHMEM__DEPRECATED_ATOMIC_TYPES, _cswap, __VA_ARGS__)
#define shmem_fetch(...) SHMEM__BY_FIRST(SHMEM__DEPRECATED_EXTENDED_TYPES, _fetch, __VA_ARGS__)
#define shmem_set(...) SHMEM__BY_FIRST(SHMEM__DEPRECATED_EXTENDED_TYPES, _set, __VA_ARGS__)
#define shmem_swap(...) SHMEM__BY_FIRST(SHMEM__DEPRECATED_EXTENDED_TYPES, _swap, __VA_ARGS__)

#endif
#endif
