/* ARMCI-MPI's extensions to ARMCI. */
#ifndef SATEEN_ARMCIX_H
#define SATEEN_ARMCIX_H

#include "armci.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As MPI_Comm_split and MPI_Comm_dup. */
int ARMCIX_Group_split(ARMCI_Group *parent, int colour, int key, ARMCI_Group *group);
int ARMCIX_Group_dup(ARMCI_Group *parent, ARMCI_Group *group);

/* A further set of mutexes, hosted by the members of a group. `rank` is a world rank. */
typedef struct armcix_mutex_hdl_s *armcix_mutex_hdl_t;
armcix_mutex_hdl_t ARMCIX_Create_mutexes_hdl(int count, ARMCI_Group *group);
int ARMCIX_Destroy_mutexes_hdl(armcix_mutex_hdl_t set);
void ARMCIX_Lock_hdl(armcix_mutex_hdl_t set, int mutex, int rank);
/* Returns 0 if it took the mutex, and 1 if another holds it. */
int ARMCIX_Trylock_hdl(armcix_mutex_hdl_t set, int mutex, int rank);
void ARMCIX_Unlock_hdl(armcix_mutex_hdl_t set, int mutex, int rank);

/* One turn of progress, which only SATEEN_PROGRESS=manual needs. */
void ARMCIX_Progress(void);

#ifdef __cplusplus
}
#endif

#endif
