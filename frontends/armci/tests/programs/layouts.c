/* Prints the sizes, offsets and values that the headers on the include path give. */
#include <armcix.h>
#include <stddef.h>
#include <stdio.h>

#define SHOW(expression) printf("%s = %ld\n", #expression, (long)(expression))
#define TYPE(T) SHOW(sizeof(T)), SHOW(__alignof__(T))
#define MEMBER(T, member) SHOW(offsetof(T, member)), SHOW(sizeof(((T *)0)->member))

int main(void) {
    TYPE(armci_size_t), TYPE(armci_domain_t), TYPE(armcix_mutex_hdl_t);
    TYPE(armci_hdl_t), MEMBER(armci_hdl_t, target), MEMBER(armci_hdl_t, aggregate);
    TYPE(armci_giov_t), MEMBER(armci_giov_t, src_ptr_array), MEMBER(armci_giov_t, dst_ptr_array);
    MEMBER(armci_giov_t, bytes), MEMBER(armci_giov_t, ptr_array_len);
    TYPE(ARMCI_Group), MEMBER(ARMCI_Group, comm), MEMBER(ARMCI_Group, noncoll_pgroup_comm);
    MEMBER(ARMCI_Group, grp_to_abs), MEMBER(ARMCI_Group, abs_to_grp);
    MEMBER(ARMCI_Group, rank), MEMBER(ARMCI_Group, size);
    SHOW(ARMCI_MPI), SHOW(ARMCI_DOMAIN_SMP), SHOW(SCOPE_ALL), SHOW(SCOPE_NODE), SHOW(SCOPE_MASTERS);
    SHOW(ARMCI_ACC_INT), SHOW(ARMCI_ACC_LNG), SHOW(ARMCI_ACC_FLT), SHOW(ARMCI_ACC_DBL);
    SHOW(ARMCI_ACC_CPL), SHOW(ARMCI_ACC_DCP);
    SHOW(ARMCI_FETCH_AND_ADD), SHOW(ARMCI_FETCH_AND_ADD_LONG), SHOW(ARMCI_SWAP), SHOW(ARMCI_SWAP_LONG);
    SHOW(ARMCI_INT), SHOW(ARMCI_LONG), SHOW(ARMCI_LONG_LONG), SHOW(ARMCI_FLOAT), SHOW(ARMCI_DOUBLE);
    return 0;
}
