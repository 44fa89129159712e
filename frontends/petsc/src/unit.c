// Which of MPI's datatypes and operations Sateen serves, and as what.

#include "plugin.h"

// Types with large counts pass for ones that are not served.
static PetscErrorCode combiner_of(MPI_Datatype datatype, int *combiner) {
#if MPI_VERSION >= 4
    MPI_Count integers, addresses, large_counts, datatypes;
    PetscCallMPI(MPI_Type_get_envelope_c(datatype, &integers, &addresses, &large_counts, &datatypes, combiner));
    if (large_counts) *combiner = MPI_COMBINER_STRUCT;
#else
    int integers, addresses, datatypes;
    PetscCallMPI(MPI_Type_get_envelope(datatype, &integers, &addresses, &datatypes, combiner));
#endif
    return PETSC_SUCCESS;
}

// A derived datatype is read at every call, since its handle may have been freed and used again.
PetscErrorCode decode_unit(MPI_Datatype datatype, Unit *unit) {
    int combiner = MPI_COMBINER_NAMED, count = 1;
    MPI_Aint no_address;
    MPI_Datatype inner;
    PetscCall(combiner_of(datatype, &combiner));
    if (combiner != MPI_COMBINER_DUP && combiner != MPI_COMBINER_CONTIGUOUS) {
        *unit = combiner == MPI_COMBINER_NAMED ? (Unit){datatype, 1} : (Unit){MPI_DATATYPE_NULL, 0};
        return PETSC_SUCCESS;
    }
    PetscCallMPI(MPI_Type_get_contents(datatype, combiner == MPI_COMBINER_CONTIGUOUS, 0, 1, &count, &no_address, &inner));
    PetscCall(decode_unit(inner, unit));
    unit->width *= (size_t)count;
    if (inner != unit->element) PetscCallMPI(MPI_Type_free(&inner));
    return PETSC_SUCCESS;
}

// The elements that PETSc has arithmetic of its own for, or 0.
static sateen_primitive primitive_of(MPI_Datatype element) {
#if defined(PETSC_USE_REAL_DOUBLE) || defined(PETSC_USE_REAL_SINGLE)
    if (element == MPIU_REAL) return sizeof(PetscReal) == 8 ? SATEEN_F64 : SATEEN_F32;
#if defined(PETSC_HAVE_COMPLEX)
    if (element == MPIU_COMPLEX) return sizeof(PetscReal) == 8 ? SATEEN_C64 : SATEEN_C32;
#endif
#endif
    if (element == MPIU_INT) return sizeof(PetscInt) == 8 ? SATEEN_I64 : SATEEN_I32;
    if (element == MPI_INT) return SATEEN_I32;
    if (element == MPI_SIGNED_CHAR) return SATEEN_I8;
    return element == MPI_UNSIGNED_CHAR ? SATEEN_U8 : 0;
}

// A unit that is not served gets 0 bytes.
PetscErrorCode point_of(Unit unit, Point *point) {
    MPI_Aint lower_bound, extent;
    int size;
    PetscCallMPI(MPI_Type_get_extent(unit.element, &lower_bound, &extent));
    PetscCallMPI(MPI_Type_size(unit.element, &size));
    // Whether PETSc writes the padding of a type such as MPI_DOUBLE_INT depends on the graph.
    size_t bytes = extent == size ? unit.width * (size_t)size : 0;
    sateen_primitive primitive = primitive_of(unit.element);
    *point = primitive ? (Point){primitive, unit.width, bytes} : (Point){SATEEN_U8, bytes, bytes};
    return PETSC_SUCCESS;
}

sateen_op operation_for(Unit unit, MPI_Op op) {
    if (op == MPI_REPLACE) return SATEEN_REPLACE;
    sateen_primitive primitive = primitive_of(unit.element);
    if (!primitive) return 0;
    if (op == MPI_SUM) return SATEEN_SUM;
    // The bits of a complex product depend on PETSc's compiler.
    if (primitive == SATEEN_C64 || primitive == SATEEN_C32) return 0;
    if (op == MPI_PROD) return SATEEN_PROD;
    // PETSc's maximum and minimum pass over a NaN that arrives, and Sateen's keep it.
    if (primitive == SATEEN_F64 || primitive == SATEEN_F32) return 0;
    if (op == MPI_MAX) return SATEEN_MAX;
    if (op == MPI_MIN) return SATEEN_MIN;
    if (op == MPI_BAND) return SATEEN_BIT_AND;
    if (op == MPI_BOR) return SATEEN_BIT_OR;
    if (op == MPI_BXOR) return SATEEN_BIT_XOR;
    if (op == MPI_LAND) return SATEEN_LOGICAL_AND;
    if (op == MPI_LOR) return SATEEN_LOGICAL_OR;
    return op == MPI_LXOR ? SATEEN_LOGICAL_XOR : 0;
}
