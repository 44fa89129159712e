// The procedures of the module `sateen` are C functions on sateen.h. interfaces.awk writes their Fortran
// interfaces from their definitions, which each begin with SUBROUTINE or FUNCTION:
//
// - A `const` argument is intent(in), an OUT one intent(out), and any other intent(inout).
// - An OPTIONAL argument that is absent is null.
// - An Array is a scalar or an array of any type and rank. `Integers` are those of any kind, or logicals.
#ifndef GLUE_H
#define GLUE_H

#include <ISO_Fortran_binding.h>
#include <sateen.h>
#include <stdbool.h>
#include <stdlib.h>

#ifndef KEEP_MARKS
#define SUBROUTINE(name) __attribute__((visibility("default"))) void sateen_fortran_##name
#define FUNCTION(name) __attribute__((visibility("default"))) int sateen_fortran_##name
#define OPTIONAL
#define OUT
#define ASYNCHRONOUS
#endif
#define STATUS OPTIONAL OUT int *status

// As in sateen.f90.
typedef struct { sateen_team *handle; } Team;
typedef struct { sateen_type *handle; } Type;
typedef struct { sateen_request *handle; } Request;
typedef struct { sateen_forest *handle; } Forest;
typedef struct { sateen_forest *forest; int64_t number; } Exchange;
typedef struct { sateen_grid *handle; size_t dims; } Grid;
typedef struct { sateen_window *handle; char *base; size_t bytes; } Window;
typedef CFI_cdesc_t Array, Integers;
// One of MPI's, as an integer or as a type of mpi_f08.
typedef int MpiHandle;

// errors.c

// Notes the first fault of this call, and returns its status.
__attribute__((format(printf, 1, 2))) int refuse(const char *format, ...);
// Whether this call has been refused.
bool is_refused(void);
// Ends a call. Without a `status`, a failure ends the job.
void finish(const char *call, int outcome, int *status);
#define FINISH(outcome) finish(__func__ + sizeof "sateen_fortran", outcome, status)
// For a call that is not collective, and so need not be made once it is refused.
#define UNLESS_REFUSED(outcome) (is_refused() ? SATEEN_ERROR_ARGUMENT : (outcome))
extern sateen_team *whole_job;

// arrays.c. Each of these refuses what it cannot take, and then gives something harmless.

// Characters, logicals and derived types are SATEEN_U8.
sateen_primitive primitive_of(const Array *array);
// The same, where it must be a number.
sateen_primitive number_of(const Array *array, const char *name);
size_t count_of(const Array *array, const char *name);
bool is_contiguous(const Array *array);
// The elements in array element order, relative to the first. The caller frees it.
sateen_type *type_of(const Array *array, sateen_primitive primitive, const char *name);
int64_t integer_of(const Integers *scalar, const char *name);
// Each less `first`, in memory that the caller frees. There must be `count`, unless a scalar stands for all.
// Null for an absent argument.
int64_t *integers_of(const Integers *list, size_t count, int64_t first, const char *name);
void set_integers(Integers *list, size_t count, const int64_t *values, const char *name);

// An array's bytes in a row: its own, or a copy if it is not contiguous.
typedef struct {
    void *data;
    size_t bytes;
    const Array *array;
    sateen_type *scattered;
} Row;

Row row_of(const Array *array, const char *name);
// Frees a copy, after writing it back if it `changed`.
void release(Row row, bool changed);

// mpi.c, which is compiled for each kind of MPI that is installed.

typedef struct {
    int (*init)(MpiHandle communicator, sateen_team **world);
    int (*import)(size_t count, MpiHandle datatype, sateen_type **type);
} Mpi;

// That of the program's MPI.
const Mpi *find_mpi(void);

#endif
