/* Replaces two calls, and reaches the library's by their second names. */
#include <armci.h>

#include "check.h"

static int puts_seen, barriers_seen;

int ARMCI_Put(void *from, void *to, int bytes, int rank) { return puts_seen++, PARMCI_Put(from, to, bytes, rank); }
void armci_msg_barrier(void) { barriers_seen++, parmci_msg_barrier(); }

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    ARMCI_Init();
    int me = armci_msg_me();
    void *at[2];
    ARMCI_Malloc(at, 2 * sizeof(int));
    ARMCI_Put(&me, at[1 - me], sizeof me, 1 - me);
    ARMCI_Put_flag(NULL, NULL, 0, (int *)at[1 - me] + 1, 1, 1 - me);
    ARMCI_Barrier();
    armci_msg_barrier();
    /* The library's own calls are not seen. */
    CHECK(*(int *)at[me] == 1 - me && puts_seen == 1 && barriers_seen == 1);
    /* Many programs leave out ARMCI_Finalize. */
    MPI_Finalize();
    if (me == 0) puts("passed");
    return 0;
}
