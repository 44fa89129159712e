/* ARMCI on Sateen. The types, values and calls are binary compatible with ARMCI-MPI 0.3.
 *
 * A rank is a world rank unless it says otherwise. A remote address is the owner's own, as
 * ARMCI_Malloc gave it. Lengths and strides are bytes. A call that fails ends the job, so one that
 * returns a status returns 0. */
#ifndef SATEEN_ARMCI_H
#define SATEEN_ARMCI_H

#include <mpi.h>

/* For programs that test whether they have ARMCI-MPI's interface. */
#define ARMCI_MPI 3

#ifdef __cplusplus
extern "C" {
#endif

typedef long armci_size_t;
typedef int armci_domain_t;

/* CPL and DCP are complex float and complex double. */
enum ARMCI_Acc_e {
    ARMCI_ACC_INT = 0,
    ARMCI_ACC_LNG = 1,
    ARMCI_ACC_FLT = 2,
    ARMCI_ACC_DBL = 3,
    ARMCI_ACC_CPL = 4,
    ARMCI_ACC_DCP = 5
};
enum ARMCI_Rmw_e {
    ARMCI_FETCH_AND_ADD = 0,
    ARMCI_FETCH_AND_ADD_LONG = 1,
    ARMCI_SWAP = 2,
    ARMCI_SWAP_LONG = 3
};
enum armci_domain_e { ARMCI_DOMAIN_SMP = 0 };

/* Stands for any number of nonblocking operations. Its contents are private. */
typedef struct armci_hdl_s {
    int target, aggregate;
} armci_hdl_t;

/* `ptr_array_len` segments of `bytes` each. */
typedef struct {
    void **src_ptr_array, **dst_ptr_array;
    int bytes, ptr_array_len;
} armci_giov_t;

/* May be copied. Outside the group, `comm` is MPI_COMM_NULL, `rank` is -1 and `size` is 0. The
 * three members in between are always null. */
typedef struct {
    MPI_Comm comm, noncoll_pgroup_comm;
    int *grp_to_abs, *abs_to_grp;
    int rank, size;
} ARMCI_Group;

/* A call with a second name, by which a profiler that replaces the first reaches the library. */
#define SATEEN_ARMCI_PROFILED(result, name, parameters) \
    result name parameters;                             \
    result P##name parameters

/* Start and end. MPI must be running. Calls are counted: the first Init and the last Finalize are
 * collective. */
SATEEN_ARMCI_PROFILED(int, ARMCI_Init, (void));
SATEEN_ARMCI_PROFILED(int, ARMCI_Init_args, (int *argc, char ***argv));
SATEEN_ARMCI_PROFILED(int, ARMCI_Init_thread, (int level));
SATEEN_ARMCI_PROFILED(int, ARMCI_Init_thread_comm, (int level, MPI_Comm world));
/* Returns 1, and stands in for the next ARMCI_Init or ARMCI_Init_args, as Global Arrays 5.9 needs. With
 * MPI_COMM_NULL it returns 0 and does nothing. */
SATEEN_ARMCI_PROFILED(int, ARMCI_Init_mpi_comm, (MPI_Comm world));
SATEEN_ARMCI_PROFILED(int, ARMCI_Initialized, (void));
SATEEN_ARMCI_PROFILED(int, ARMCI_Finalize, (void));
void ARMCI_Cleanup(void);
void ARMCI_Error(const char *message, int code);

/* Memory. `starts` is filled by group rank; a rank that asks for 0 bytes has NULL there. */
SATEEN_ARMCI_PROFILED(int, ARMCI_Malloc, (void **starts, armci_size_t bytes));
SATEEN_ARMCI_PROFILED(int, ARMCI_Free, (void *start));
int ARMCI_Malloc_group(void **starts, armci_size_t bytes, ARMCI_Group *group);
int ARMCI_Free_group(void *start, ARMCI_Group *group);
SATEEN_ARMCI_PROFILED(int, ARMCI_Malloc_memdev, (void **starts, armci_size_t bytes, const char *device));
SATEEN_ARMCI_PROFILED(int, ARMCI_Malloc_group_memdev,
                      (void **starts, armci_size_t bytes, ARMCI_Group *group, const char *device));
SATEEN_ARMCI_PROFILED(int, ARMCI_Free_memdev, (void *start));
SATEEN_ARMCI_PROFILED(void *, ARMCI_Malloc_local, (armci_size_t bytes));
SATEEN_ARMCI_PROFILED(int, ARMCI_Free_local, (void *start));
SATEEN_ARMCI_PROFILED(void, ARMCI_Access_begin, (void *address));
SATEEN_ARMCI_PROFILED(void, ARMCI_Access_end, (void *address));
void ARMCI_Set_shm_limit(unsigned long bytes);

/* Contiguous transfers. An accumulate is `to += scale * from`, atomic for each element. */
SATEEN_ARMCI_PROFILED(int, ARMCI_Put, (void *from, void *to, int bytes, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_Get, (void *from, void *to, int bytes, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_Acc, (int type, void *scale, void *from, void *to, int bytes, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbPut, (void *from, void *to, int bytes, int rank, armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbGet, (void *from, void *to, int bytes, int rank, armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbAcc,
                      (int type, void *scale, void *from, void *to, int bytes, int rank, armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_Put_flag, (void *from, void *to, int bytes, int *flag, int value, int rank));
void ARMCI_Copy(void *from, void *to, int bytes);

/* Strided transfers: `counts[0]` bytes, repeated `counts[i + 1]` times at stride i of `levels`. */
#define SATEEN_ARMCI_PATCH void *from, int *from_strides, void *to, int *to_strides, int *counts, int levels
SATEEN_ARMCI_PROFILED(int, ARMCI_PutS, (SATEEN_ARMCI_PATCH, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_GetS, (SATEEN_ARMCI_PATCH, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_AccS, (int type, void *scale, SATEEN_ARMCI_PATCH, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbPutS, (SATEEN_ARMCI_PATCH, int rank, armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbGetS, (SATEEN_ARMCI_PATCH, int rank, armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbAccS, (int type, void *scale, SATEEN_ARMCI_PATCH, int rank, armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_PutS_flag, (SATEEN_ARMCI_PATCH, int *flag, int value, int rank));
#undef SATEEN_ARMCI_PATCH
/* Local copies: `write` fills `packed` from the patch, and `read` is the reverse. */
void armci_write_strided(void *patch, int levels, int *strides, int *counts, char *packed);
void armci_read_strided(void *patch, int levels, int *strides, int *counts, char *packed);

/* Vector transfers, in the order of the segments. */
SATEEN_ARMCI_PROFILED(int, ARMCI_PutV, (armci_giov_t *vectors, int count, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_GetV, (armci_giov_t *vectors, int count, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_AccV, (int type, void *scale, armci_giov_t *vectors, int count, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbPutV, (armci_giov_t *vectors, int count, int rank, armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbGetV, (armci_giov_t *vectors, int count, int rank, armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbAccV,
                      (int type, void *scale, armci_giov_t *vectors, int count, int rank, armci_hdl_t *handle));

/* Single values. */
SATEEN_ARMCI_PROFILED(int, ARMCI_PutValueInt, (int value, void *to, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_PutValueLong, (long value, void *to, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_PutValueFloat, (float value, void *to, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_PutValueDouble, (double value, void *to, int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbPutValueInt, (int value, void *to, int rank, armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbPutValueLong, (long value, void *to, int rank, armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbPutValueFloat, (float value, void *to, int rank, armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_NbPutValueDouble, (double value, void *to, int rank, armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_GetValueInt, (void *from, int rank));
SATEEN_ARMCI_PROFILED(long, ARMCI_GetValueLong, (void *from, int rank));
SATEEN_ARMCI_PROFILED(float, ARMCI_GetValueFloat, (void *from, int rank));
SATEEN_ARMCI_PROFILED(double, ARMCI_GetValueDouble, (void *from, int rank));
/* Adds `increment` to `*remote`, or swaps `*local` in. `*local` gets the previous value. */
SATEEN_ARMCI_PROFILED(int, ARMCI_Rmw, (int operation, void *local, void *remote, int increment, int rank));

/* Completion. A wait frees the local buffers; a fence delivers. Test gives 0 once complete. */
void ARMCI_INIT_HANDLE(armci_hdl_t *handle);
void ARMCI_SET_AGGREGATE_HANDLE(armci_hdl_t *handle);
void ARMCI_UNSET_AGGREGATE_HANDLE(armci_hdl_t *handle);
SATEEN_ARMCI_PROFILED(int, ARMCI_Test, (armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_Wait, (armci_hdl_t *handle));
SATEEN_ARMCI_PROFILED(int, ARMCI_WaitProc, (int rank));
SATEEN_ARMCI_PROFILED(int, ARMCI_WaitAll, (void));
SATEEN_ARMCI_PROFILED(void, ARMCI_Fence, (int rank));
SATEEN_ARMCI_PROFILED(void, ARMCI_AllFence, (void));
SATEEN_ARMCI_PROFILED(void, ARMCI_Barrier, (void));

/* Mutexes. Each rank says how many it hosts. */
SATEEN_ARMCI_PROFILED(int, ARMCI_Create_mutexes, (int count));
SATEEN_ARMCI_PROFILED(int, ARMCI_Destroy_mutexes, (void));
SATEEN_ARMCI_PROFILED(void, ARMCI_Lock, (int mutex, int rank));
SATEEN_ARMCI_PROFILED(void, ARMCI_Unlock, (int mutex, int rank));

#undef SATEEN_ARMCI_PROFILED

/* Groups. `members` are ranks of the parent, by default the default group, and all its members call. */
void ARMCI_Group_create(int count, int *members, ARMCI_Group *group);
void ARMCI_Group_create_child(int count, int *members, ARMCI_Group *group, ARMCI_Group *parent);
void ARMCI_Group_free(ARMCI_Group *group);
/* Returns 1 outside the group. */
int ARMCI_Group_rank(ARMCI_Group *group, int *group_rank);
void ARMCI_Group_size(ARMCI_Group *group, int *size);
int ARMCI_Absolute_id(ARMCI_Group *group, int group_rank);
void ARMCI_Group_get_world(ARMCI_Group *group);
void ARMCI_Group_get_default(ARMCI_Group *group);
void ARMCI_Group_set_default(ARMCI_Group *group);

/* Nodes. Each rank is a node of its own. */
int armci_domain_count(armci_domain_t domain);
int armci_domain_nprocs(armci_domain_t domain, int node);
int armci_domain_id(armci_domain_t domain, int rank);
int armci_domain_my_id(armci_domain_t domain);
int armci_domain_same_id(armci_domain_t domain, int rank);
int armci_domain_glob_proc_id(armci_domain_t domain, int node, int rank_in_node);
int ARMCI_Same_node(int rank);
int ARMCI_Uses_shm(void);
int ARMCI_Uses_shm_grp(ARMCI_Group *group);

#ifdef __cplusplus
}
#endif

#include "message.h"

#endif
