// What needs MPI's header. It is compiled once for each kind of MPI, with weak references to its library.
#include <sateen_mpi.h>

#include "glue.h"

// The conversions themselves need a running MPI.
static int init(MpiHandle communicator, sateen_team **world) {
    return sateen_init_mpi(sateen_mpi_is_running() ? MPI_Comm_f2c(communicator) : MPI_COMM_NULL, world);
}

static int import(size_t count, MpiHandle datatype, sateen_type **type) {
    return sateen_type_from_mpi(count, sateen_mpi_is_running() ? MPI_Type_f2c(datatype) : MPI_DATATYPE_NULL, type);
}

#ifdef OPEN_MPI
const Mpi open_mpi = {init, import};
#else
const Mpi mpich = {init, import};
#endif
