// sateen_init_mpi starts Sateen from an MPI communicator, and sateen_type_from_mpi imports a datatype.
// The program's own MPI compiles these lines, so the library links no MPI and works with any.

#ifndef SATEEN_MPI_H
#define SATEEN_MPI_H

#include <limits.h>
#include <mpi.h>
#include <stdlib.h>

#include "sateen.h"

// Whether this is between MPI_Init and MPI_Finalize.
static inline int sateen_mpi_is_running(void) {
    int started = 0, ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started && !ended;
}

// The all-gather of sateen_init_mpi. `user` points at a communicator.
static inline int sateen_mpi_all_gather(const void *mine, size_t bytes, void *all, void *user) {
    if (bytes > INT_MAX) return MPI_ERR_COUNT;
    return MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, *(MPI_Comm *)user);
}

// A receive that nothing matches, so that a test of it always has MPI make progress.
static struct {
    char started, busy; // one thread at a time is busy, and from MPI_Finalize on it stays set
    MPI_Comm silent;
    MPI_Request receive;
} sateen_mpi_poll;

// The idle hook of sateen_init_mpi.
static inline void sateen_mpi_idle(void *user) {
    int done;
    (void)user;
    if (__atomic_test_and_set(&sateen_mpi_poll.busy, __ATOMIC_ACQUIRE)) return;
    MPI_Test(&sateen_mpi_poll.receive, &done, MPI_STATUS_IGNORE);
    __atomic_clear(&sateen_mpi_poll.busy, __ATOMIC_RELEASE);
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, and so calls this.
static inline int sateen_mpi_stop_idle(MPI_Comm self, int key, void *value, void *state) {
    (void)self, (void)key, (void)value, (void)state;
    while (__atomic_test_and_set(&sateen_mpi_poll.busy, __ATOMIC_ACQUIRE)) {}
    MPI_Cancel(&sateen_mpi_poll.receive);
    MPI_Wait(&sateen_mpi_poll.receive, MPI_STATUS_IGNORE);
    return MPI_Comm_free(&sateen_mpi_poll.silent);
}

// Makes sateen_mpi_idle ready, and gives the threads that MPI's thread level lets call it.
static inline sateen_idle_threads sateen_mpi_start_idle(void) {
    static char starting;
    int key, level;
    while (__atomic_test_and_set(&starting, __ATOMIC_ACQUIRE)) {}
    if (!sateen_mpi_poll.started) {
        // Unlike a duplicate, a split calls none of the program's attribute callbacks.
        MPI_Comm_split(MPI_COMM_SELF, 0, 0, &sateen_mpi_poll.silent);
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, sateen_mpi_poll.silent, &sateen_mpi_poll.receive);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sateen_mpi_stop_idle, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        MPI_Comm_free_keyval(&key);
        sateen_mpi_poll.started = 1;
    }
    __atomic_clear(&starting, __ATOMIC_RELEASE);
    MPI_Query_thread(&level);
    if (level == MPI_THREAD_MULTIPLE) return SATEEN_IDLE_ALL_THREADS;
    return level == MPI_THREAD_SERIALIZED ? SATEEN_IDLE_ALONE : SATEEN_IDLE_CALLER;
}

// Makes a job of the ranks of an intracommunicator, in its order. Collective over it, between
// MPI_Init and MPI_Finalize. Until MPI_Finalize, a long wait in Sateen keeps MPI's messages moving.
static inline int sateen_init_mpi(MPI_Comm communicator, sateen_team **world) {
    int inter = 0, rank = 0, size = 0;
    // Without a usable communicator the size stays 0, which is refused.
    if (sateen_mpi_is_running() && communicator != MPI_COMM_NULL &&
        MPI_Comm_test_inter(communicator, &inter) == MPI_SUCCESS && !inter) {
        MPI_Comm_rank(communicator, &rank);
        MPI_Comm_size(communicator, &size);
    }
    int status = sateen_init_all_gather(rank, size, sateen_mpi_all_gather, &communicator, world);
    return status ? status : sateen_set_idle_hook(*world, sateen_mpi_start_idle(), sateen_mpi_idle, NULL);
}

// A list that grows, and notes if it could not.
typedef struct {
    int64_t *words;
    size_t count, capacity;
    int lacks_memory;
} sateen_mpi_words;

static inline void sateen_mpi_add(sateen_mpi_words *list, int64_t word) {
    if (list->count == list->capacity && !list->lacks_memory) {
        size_t capacity = 2 * list->capacity + 64;
        int64_t *words = (int64_t *)realloc(list->words, capacity * sizeof *words);
        if (words) list->words = words, list->capacity = capacity;
        list->lacks_memory = !words;
    }
    if (!list->lacks_memory) list->words[list->count++] = word;
}

// The class of a predefined datatype: 1 signed, 2 unsigned, 3 real, 4 complex, 5 a pair of signed
// numbers, 6 a pair of real ones, or 0 for any other.
static inline int sateen_mpi_class(MPI_Datatype type) {
    const struct {
        MPI_Datatype type;
        int number;
    } classes[] = {
        {MPI_DOUBLE, 3}, {MPI_FLOAT, 3}, {MPI_DOUBLE_PRECISION, 3}, {MPI_REAL, 3},
        {MPI_INT, 1}, {MPI_LONG, 1}, {MPI_LONG_LONG, 1}, {MPI_SHORT, 1}, {MPI_SIGNED_CHAR, 1},
        {MPI_INT8_T, 1}, {MPI_INT16_T, 1}, {MPI_INT32_T, 1}, {MPI_INT64_T, 1},
        {MPI_INTEGER, 1}, {MPI_AINT, 1}, {MPI_OFFSET, 1}, {MPI_COUNT, 1}, {MPI_LOGICAL, 1},
        {MPI_UNSIGNED, 2}, {MPI_UNSIGNED_LONG, 2}, {MPI_UNSIGNED_LONG_LONG, 2},
        {MPI_UNSIGNED_SHORT, 2}, {MPI_UINT16_T, 2}, {MPI_UINT32_T, 2}, {MPI_UINT64_T, 2},
        {MPI_C_FLOAT_COMPLEX, 4}, {MPI_C_DOUBLE_COMPLEX, 4}, {MPI_COMPLEX, 4},
        {MPI_CXX_FLOAT_COMPLEX, 4}, {MPI_CXX_DOUBLE_COMPLEX, 4},
        {MPI_2INT, 5}, {MPI_2INTEGER, 5}, {MPI_2REAL, 6}, {MPI_2DOUBLE_PRECISION, 6},
// These are optional.
#ifdef MPI_DOUBLE_COMPLEX
        {MPI_DOUBLE_COMPLEX, 4},
#endif
#if defined MPI_REAL4 && defined MPI_REAL8
        {MPI_REAL4, 3}, {MPI_REAL8, 3},
#endif
#if defined MPI_COMPLEX8 && defined MPI_COMPLEX16
        {MPI_COMPLEX8, 4}, {MPI_COMPLEX16, 4},
#endif
#if defined MPI_INTEGER1 && defined MPI_INTEGER2 && defined MPI_INTEGER4 && defined MPI_INTEGER8
        {MPI_INTEGER1, 1}, {MPI_INTEGER2, 1}, {MPI_INTEGER4, 1}, {MPI_INTEGER8, 1},
#endif
    };
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++)
        if (classes[i].type == type) return classes[i].number;
    return 0;
}

// Adds a record for each datatype that `type` was made of, and then its own. Returns whether `type`
// is a derived one. A record is: the combiner's place in the list below, or 16 if it has none; the
// extent; how many datatypes and how many numbers the constructor took; and those numbers in its order.
// A predefined datatype has place 0, and its numbers are its class, size and true extent.
static inline int sateen_mpi_describe(MPI_Datatype type, sateen_mpi_words *list) {
    const int combiners[] = {
        MPI_COMBINER_NAMED, MPI_COMBINER_F90_INTEGER, MPI_COMBINER_F90_REAL, MPI_COMBINER_F90_COMPLEX,
        MPI_COMBINER_DUP, MPI_COMBINER_RESIZED, MPI_COMBINER_CONTIGUOUS,
        MPI_COMBINER_VECTOR, MPI_COMBINER_HVECTOR, MPI_COMBINER_INDEXED, MPI_COMBINER_HINDEXED,
        MPI_COMBINER_INDEXED_BLOCK, MPI_COMBINER_HINDEXED_BLOCK,
        MPI_COMBINER_STRUCT, MPI_COMBINER_SUBARRAY, MPI_COMBINER_DARRAY};
    int combiner = MPI_UNDEFINED, place = 0;
    MPI_Count low, extent = 0, larges = 0;
#if MPI_VERSION >= 4
    MPI_Count integers = 0, addresses = 0, types = 0;
    MPI_Type_get_envelope_c(type, &integers, &addresses, &larges, &types, &combiner);
#else
    int integers = 0, addresses = 0, types = 0;
    MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
#endif
    MPI_Type_get_extent_x(type, &low, &extent);
    while (place < 16 && combiners[place] != combiner) place++;
    if (place < 4 || place == 16) {
        const int classes[] = {sateen_mpi_class(type), 1, 3, 4};
        MPI_Count size = 0, span = 0;
        MPI_Type_size_x(type, &size);
        MPI_Type_get_true_extent_x(type, &low, &span);
        const int64_t record[] = {place < 4 ? 0 : 16, extent, 0, 3, classes[place % 4], size, span};
        for (int i = 0; i < 7; i++) sateen_mpi_add(list, record[i]);
        return 0;
    }

    int *integer = (int *)calloc((size_t)integers + 1, sizeof(int));
    MPI_Aint *address = (MPI_Aint *)calloc((size_t)addresses + 1, sizeof(MPI_Aint));
    MPI_Count *large = (MPI_Count *)calloc((size_t)larges + 1, sizeof(MPI_Count));
    MPI_Datatype *old = (MPI_Datatype *)calloc((size_t)types + 1, sizeof(MPI_Datatype));
    if (integer && address && large && old) {
#if MPI_VERSION >= 4
        int failed = MPI_Type_get_contents_c(type, integers, addresses, larges, types, integer, address, large, old);
#else
        int failed = MPI_Type_get_contents(type, integers, addresses, types, integer, address, old);
#endif
        if (failed) place = 16, integers = addresses = types = 0, larges = 0;
        for (MPI_Count i = 0; i < types; i++)
            if (sateen_mpi_describe(old[i], list)) MPI_Type_free(&old[i]);

        // MPI's constants differ between libraries. An order becomes 1 for C's, a distribution 0 for
        // none, 1 for block or 2 for cyclic, and a default block 0.
        const int is_subarray = place == 14, is_darray = place == 15;
        if (is_subarray || is_darray) integer[integers - 1] = integer[integers - 1] == MPI_ORDER_C;
        for (int axis = 0; is_darray && axis < integer[2]; axis++) {
            int *how = &integer[integers - 1 - 3 * integer[2] + axis], *block = how + integer[2];
            *how = (*how == MPI_DISTRIBUTE_BLOCK) + 2 * (*how == MPI_DISTRIBUTE_CYCLIC);
            if (*block == MPI_DISTRIBUTE_DFLT_DARG) *block = 0;
        }
        const int64_t head[] = {place, extent, types, integers + addresses + larges};
        const int before_larges = is_subarray + 3 * is_darray;
        for (int i = 0; i < 4; i++) sateen_mpi_add(list, head[i]);
        for (int i = 0; i < before_larges; i++) sateen_mpi_add(list, integer[i]);
        for (MPI_Count i = 0; i < larges; i++) sateen_mpi_add(list, large[i]);
        for (MPI_Count i = before_larges; i < integers; i++) sateen_mpi_add(list, integer[i]);
        for (MPI_Count i = 0; i < addresses; i++) sateen_mpi_add(list, address[i]);
    } else {
        list->lacks_memory = 1;
    }
    free(integer), free(address), free(large), free(old);
    return 1;
}

// The description of `datatype` and its length, in an empty `list` whose words the caller frees. It
// has no record if there is no such datatype, and one with place 17 if memory ran out.
static inline const int64_t *sateen_mpi_description(MPI_Datatype datatype, sateen_mpi_words *list, size_t *words) {
    static const int64_t no_memory[] = {17, 0, 0, 0};
    if (sateen_mpi_is_running() && datatype != MPI_DATATYPE_NULL) sateen_mpi_describe(datatype, list);
    *words = list->lacks_memory ? 4 : list->count;
    return list->lacks_memory || !list->words ? no_memory : list->words;
}

// Makes the type of `count` of any MPI datatype, committed or not, which may then be freed. It needs
// MPI to be running, but no job. If all elements are of one type that Sateen has, that is the
// primitive; otherwise it is SATEEN_U8. Nests of vectors and subarrays take constant time and memory.
static inline int sateen_type_from_mpi(size_t count, MPI_Datatype datatype, sateen_type **out) {
    sateen_mpi_words list = {NULL, 0, 0, 0};
    size_t words;
    const int64_t *description = sateen_mpi_description(datatype, &list, &words);
    int status = sateen_type_import(count, words, description, out);
    free(list.words);
    return status;
}

#endif
