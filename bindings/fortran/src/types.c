// Layouts that no array section gives.
#include "glue.h"

SUBROUTINE(type_indexed)(const Integers *indices, const int *primitive, OUT Type *layout, OPTIONAL const Integers *blocks, STATUS) {
    const size_t count = count_of(indices, "indices");
    int64_t *starts = integers_of(indices, count, 1, "indices"), *lengths = integers_of(blocks, count, 0, "blocks");
    const int outcome = UNLESS_REFUSED(lengths ? sateen_type_indexed(count, (size_t *)lengths, starts, *primitive, &layout->handle)
                                               : sateen_type_indexed_block(count, 1, starts, *primitive, &layout->handle));
    free(starts), free(lengths);
    FINISH(outcome);
}

SUBROUTINE(type_subarray)(const Integers *sizes, const Integers *subsizes, const Integers *starts, const int *primitive,
                          OUT Type *layout, STATUS) {
    const size_t dims = count_of(sizes, "sizes");
    size_t *whole = (size_t *)integers_of(sizes, dims, 0, "sizes"), *part = (size_t *)integers_of(subsizes, dims, 0, "subsizes");
    size_t *corner = (size_t *)integers_of(starts, dims, 1, "starts");
    const int outcome = UNLESS_REFUSED(sateen_type_subarray_fortran(dims, whole, part, corner, *primitive, &layout->handle));
    free(whole), free(part), free(corner);
    FINISH(outcome);
}

SUBROUTINE(type_from_mpi)(const Integers *count, const MpiHandle *datatype, OUT Type *layout, STATUS) {
    const Mpi *mpi = find_mpi();
    const size_t copies = (size_t)integer_of(count, "count");
    FINISH(UNLESS_REFUSED(mpi->import(copies, *datatype, &layout->handle)));
}

SUBROUTINE(type_free)(Type *layout) {
    sateen_type_free(layout->handle);
    layout->handle = NULL;
}
