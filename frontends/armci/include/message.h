/* ARMCI's two-sided messages and collectives. They complete no one-sided operation. */
#ifndef SATEEN_ARMCI_MESSAGE_H
#define SATEEN_ARMCI_MESSAGE_H

#include "armci.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each rank is a node, so SCOPE_NODE is the caller alone and SCOPE_MASTERS is SCOPE_ALL. */
enum armci_scope_e { SCOPE_ALL = 0, SCOPE_NODE = 1, SCOPE_MASTERS = 2 };
enum armci_type_e { ARMCI_INT = 0, ARMCI_LONG = 1, ARMCI_LONG_LONG = 2, ARMCI_FLOAT = 3, ARMCI_DOUBLE = 4 };

int armci_msg_me(void);
int armci_msg_nproc(void);
void armci_msg_abort(int code);
/* Seconds since some moment in the past. */
double armci_timer(void);

/* `received` may be NULL. armci_msg_rcvany returns the sender. */
void armci_msg_snd(int tag, void *data, int bytes, int to);
void armci_msg_rcv(int tag, void *data, int room, int *received, int from);
int armci_msg_rcvany(int tag, void *data, int room, int *received);
/* The caller's place in a binary tree over the scope; -1 where there is nobody. */
void armci_msg_bintree(int scope, int *root, int *parent, int *left, int *right);

void armci_msg_barrier(void);
void parmci_msg_barrier(void);
void armci_msg_group_barrier(ARMCI_Group *group);
void parmci_msg_group_barrier(ARMCI_Group *group);

/* `root` is a world rank, in a group too. */
void armci_msg_bcast(void *data, int bytes, int root);
void armci_msg_brdcst(void *data, int bytes, int root);
void armci_msg_bcast_scope(int scope, void *data, int bytes, int root);
void armci_msg_group_bcast_scope(int scope, void *data, int bytes, int root, ARMCI_Group *group);
void armci_msg_clus_brdcst(void *data, int bytes);
/* From the group rank `first` to the `count` ranks that start with it. The whole group calls. */
void armci_grp_clus_brdcst(void *data, int bytes, int first, int count, ARMCI_Group *group);

/* Each rank fills its own entries and leaves the others NULL; all end with every entry. */
void armci_exchange_address(void **addresses, int count);
void armci_exchange_address_grp(void **addresses, int count, ARMCI_Group *group);

/* Reductions in place, to all ranks. `operation` starts with +, *, max, min, absmax or absmin, or for
 * integers with && or land, || or lor, & or band, or |, bor or or. */
void armci_msg_gop_scope(int scope, void *data, int count, char *operation, int type);
void armci_msg_igop(int *data, int count, char *operation);
void armci_msg_lgop(long *data, int count, char *operation);
void armci_msg_llgop(long long *data, int count, char *operation);
void armci_msg_fgop(float *data, int count, char *operation);
void armci_msg_dgop(double *data, int count, char *operation);
void armci_msg_reduce(void *data, int count, char *operation, int type);
void armci_msg_reduce_scope(int scope, void *data, int count, char *operation, int type);

void armci_msg_group_gop_scope(int scope, void *data, int count, char *operation, int type, ARMCI_Group *group);
void armci_msg_group_igop(int *data, int count, char *operation, ARMCI_Group *group);
void armci_msg_group_lgop(long *data, int count, char *operation, ARMCI_Group *group);
void armci_msg_group_llgop(long long *data, int count, char *operation, ARMCI_Group *group);
void armci_msg_group_fgop(float *data, int count, char *operation, ARMCI_Group *group);
void armci_msg_group_dgop(double *data, int count, char *operation, ARMCI_Group *group);

void armci_msg_clus_igop(int *data, int count, char *operation);
void armci_msg_clus_lgop(long *data, int count, char *operation);
void armci_msg_clus_llgop(long long *data, int count, char *operation);
void armci_msg_clus_fgop(float *data, int count, char *operation);
void armci_msg_clus_dgop(double *data, int count, char *operation);

/* All get the record that starts with the max or min value of `type`, among the ranks that
 * contribute. The lowest rank wins a tie. */
void armci_msg_sel(void *record, int bytes, char *operation, int type, int contributes);
void armci_msg_sel_scope(int scope, void *record, int bytes, char *operation, int type, int contributes);

#ifdef __cplusplus
}
#endif

#endif
