/* On two ranks, rank 1 makes the mistake that the argument names. The job must end there. */
#include <armci.h>

#include "check.h"

int main(int count, char **arguments) {
    const char *mistake = arguments[1];
#define IS(name) (!strcmp(mistake, name))
    if (IS("no-mpi")) ARMCI_Init();
    MPI_Init(&count, &arguments);
    int me, data[8] = {0};
    void *at[2], *other[2];
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    if (me == 1 && IS("no-init")) ARMCI_Put(data, data, 4, 0);
    ARMCI_Init();
    ARMCI_Malloc(at, sizeof data), ARMCI_Malloc(other, sizeof data);
    ARMCI_Create_mutexes(1);
    ARMCI_Get(other[0], data, 4, 0);
    if (IS("too-large")) ARMCI_Malloc(other, 1L << 50);
    if (IS("different-frees")) ARMCI_Free(me ? other[me] : at[me]);
    ARMCI_Free(other[me]);
    if (me == 0 && IS("long-message")) armci_msg_snd(0, data, sizeof data, 1);
    if (me == 1) {
        ARMCI_Group group;
        if (IS("freed")) ARMCI_Get(other[0], data, 4, 0);
        if (IS("rank")) ARMCI_GetValueInt(at[0], 2);
        if (IS("bounds")) ARMCI_NbPutS(data, INTS(4), at[0], INTS(16), INTS(4, 3), 1, 0, NULL);
        if (IS("count")) ARMCI_GetS(at[0], INTS(4), data, INTS(4), INTS(4, -3), 1, 0);
        if (IS("null")) ARMCI_PutV(&(armci_giov_t){(void *[]){data, NULL}, (void *[]){at[0], at[0]}, 4, 2}, 1, 0);
        if (IS("length")) ARMCI_Acc(ARMCI_ACC_DBL, &(double){1}, data, at[0], 12, 0);
        if (IS("mutex")) ARMCI_Lock(1, 0);
        if (IS("not-held")) ARMCI_Unlock(0, 0);
        if (IS("member")) ARMCI_Group_create(2, INTS(1, 5), &group);
        if (IS("operation")) armci_msg_igop(data, 1, "mean");
        if (IS("long-message")) armci_msg_rcv(0, data, 4, NULL, 0);
        if (IS("other-world")) ARMCI_Init_mpi_comm(MPI_COMM_SELF);
        if (IS("error")) ARMCI_Error("out of ideas", 0);
        if (IS("abort")) armci_msg_abort(42);
    }
    ARMCI_Finalize();
    MPI_Finalize();
    puts("survived");
    return 0;
}
