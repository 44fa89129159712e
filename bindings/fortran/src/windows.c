// Windows and their operations.
#include "glue.h"

// sateen.f90 has one interface to it for each type, since a pointer must have one.
static void allocate(const Team *team, Array *array, const Integers *shape, Window *window, const Integers *lower, const int *flags, int *status) {
    const size_t rank = (size_t)array->rank;
    int64_t *extents = integers_of(shape, rank, 0, "shape"), *firsts = integers_of(lower, rank, INT32_MIN, "lower");
    size_t bytes = array->elem_len;
    for (size_t axis = 0; extents && axis < rank; axis++)
        if (__builtin_mul_overflow(bytes, extents[axis], &bytes)) refuse("`shape` is larger than any memory");
    void *base;
    // Unknown flags fail it on every member.
    const int outcome = sateen_window_allocate(team->handle, bytes, is_refused() ? UINT64_MAX : flags ? (uint64_t)*flags : 0, &base, &window->handle);
    if (!outcome) {
        // A pointer to no elements is still associated.
        array->base_addr = base ? base : (void *)window;
        window->base = base, window->bytes = bytes;
        CFI_index_t step = (CFI_index_t)array->elem_len;
        for (size_t axis = 0; axis < rank; step *= extents[axis++])
            array->dim[axis] = (CFI_dim_t){.lower_bound = firsts ? firsts[axis] + INT32_MIN : 1, .extent = extents[axis], .sm = step};
    }
    free(extents), free(firsts);
    finish("window_allocate", outcome, status);
}

#define ALLOCATE(kind) \
    extern __typeof__(allocate) sateen_fortran_allocate_##kind __attribute__((alias("allocate"), visibility("default")));
ALLOCATE(i8) ALLOCATE(i16) ALLOCATE(i32) ALLOCATE(i64) ALLOCATE(f32) ALLOCATE(f64) ALLOCATE(c32) ALLOCATE(c64)

SUBROUTINE(window_create)(const Team *team, ASYNCHRONOUS Array *array, OUT Window *window, OPTIONAL const int *flags, STATUS) {
    if (!is_contiguous(array)) refuse("`array` must be contiguous");
    *window = (Window){NULL, array->base_addr, count_of(array, "array") * array->elem_len};
    FINISH(sateen_window_create(team->handle, window->base, window->bytes, is_refused() ? UINT64_MAX : flags ? (uint64_t)*flags : 0, &window->handle));
}

SUBROUTINE(window_free)(Window *window, STATUS) {
    const int outcome = sateen_window_free(window->handle);
    *window = (Window){0};
    FINISH(outcome);
}

// The byte of a piece that `at` and `offset` name together.
static size_t offset_of(const Window *window, const Array *at, const Integers *offset) {
    const size_t first = at && count_of(at, "at") ? (uintptr_t)at->base_addr - (uintptr_t)window->base : 0;
    const int64_t further = offset ? integer_of(offset, "offset") : 0;
    if (at && first && first >= window->bytes) refuse("`at` is no part of this rank's array of the window, or has a vector subscript");
    if (further < 0) refuse("`offset` is %lld, but counts bytes from 0", (long long)further);
    return first + (size_t)further;
}

static void require_type_of(const Array *at, const Array *value, const char *name) {
    if (at && (at->type != value->type || at->elem_len != value->elem_len)) refuse("`%s` and `at` differ in type or kind", name);
}

// A layout of the caller's may be of bytes, as an imported struct is, or of the array's type.
static sateen_primitive primitive_for(const Array *origin, const Type *layout) {
    sateen_primitive primitive = primitive_of(origin), given = primitive;
    if (layout && sateen_type_primitive(layout->handle, &given)) refuse("a layout has not been made");
    if (given != primitive && given != SATEEN_U8 && primitive != SATEEN_U8) refuse("a layout is not of the type of `origin`");
    return given;
}

enum { PUT = 1, GET };

// `action` is one of those, or an operation. Unless it `starts`, it blocks.
static int transfer(int action, bool starts, const Window *window, const Array *origin, int rank, const Array *at, const Integers *offset,
                    const Type *layout, const Type *origin_layout, Request *request) {
    if (request) request->handle = NULL;
    // Here an extent of -1 can only be that of an empty section.
    if (at && at->rank && origin->rank && at->dim[at->rank - 1].extent < 0 && origin->dim[origin->rank - 1].extent < 0) return SATEEN_SUCCESS;
    const sateen_primitive primitive = primitive_for(origin, origin_layout ? origin_layout : layout);
    const size_t first = offset_of(window, at, offset);
    require_type_of(at, origin, "origin");
    if (action != PUT && action != GET && primitive == SATEEN_U8) refuse("only numbers can be accumulated");
    int64_t low = 0, high = 0;
    if (origin_layout) sateen_type_bounds(origin_layout->handle, &low, &high);
    if (origin_layout && (!is_contiguous(origin) || low < 0 || (size_t)high > count_of(origin, "origin") * origin->elem_len))
        refuse("`origin` must be contiguous, and hold all of `origin_layout`");
    if (is_refused()) return SATEEN_ERROR_ARGUMENT;

    sateen_type *from = origin_layout ? origin_layout->handle : type_of(origin, primitive, "origin");
    size_t elements = 0;
    sateen_type_elements(from, &elements);
    sateen_type *to = layout ? layout->handle : at && at->rank ? type_of(at, primitive, "at") : sateen_type_of(elements, primitive);
    sateen_request **started = request ? &request->handle : NULL;
#define CALL(name, ...) \
    (starts ? sateen_start_##name(window->handle, origin->base_addr, from, rank, first, __VA_ARGS__, started) \
            : sateen_##name(window->handle, origin->base_addr, from, rank, first, __VA_ARGS__))
    const int outcome = UNLESS_REFUSED(action == PUT ? CALL(put, to) : action == GET ? CALL(get, to) : CALL(accumulate, to, action));
    if (!origin_layout) sateen_type_free(from);
    if (!layout) sateen_type_free(to);
    return outcome;
}

#define PLACE OPTIONAL const Array *at, OPTIONAL const Integers *offset
#define LAYOUTS OPTIONAL const Type *layout, OPTIONAL const Type *origin_layout
#define TRANSFER(action, starts, request) FINISH(transfer(action, starts, window, origin, *rank, at, offset, layout, origin_layout, request))
#define OP (op ? *op == PUT || *op == GET ? 0 : *op : SATEEN_SUM)

SUBROUTINE(put)(const Window *window, const Array *origin, const int *rank, PLACE, LAYOUTS, STATUS) { TRANSFER(PUT, false, NULL); }
SUBROUTINE(get)(const Window *window, Array *origin, const int *rank, PLACE, LAYOUTS, STATUS) { TRANSFER(GET, false, NULL); }

SUBROUTINE(accumulate)(const Window *window, const Array *origin, const int *rank, PLACE, LAYOUTS, OPTIONAL const int *op, STATUS) {
    TRANSFER(OP, false, NULL);
}

// The origin is intent(inout) even where it is only read, so that it cannot be a temporary.
SUBROUTINE(start_put)(const Window *window, ASYNCHRONOUS Array *origin, const int *rank, PLACE, LAYOUTS, OPTIONAL OUT Request *request, STATUS) {
    TRANSFER(PUT, true, request);
}

SUBROUTINE(start_get)(const Window *window, ASYNCHRONOUS Array *origin, const int *rank, PLACE, LAYOUTS, OPTIONAL OUT Request *request, STATUS) {
    TRANSFER(GET, true, request);
}

SUBROUTINE(start_accumulate)(const Window *window, ASYNCHRONOUS Array *origin, const int *rank, PLACE, LAYOUTS, OPTIONAL const int *op,
                             OPTIONAL OUT Request *request, STATUS) {
    TRANSFER(OP, true, request);
}

SUBROUTINE(request_wait)(Request *request, STATUS) { FINISH(sateen_request_wait(&request->handle)); }

// The type of a scalar, which `other` and `at` must have too.
static sateen_primitive scalar_of(const Array *value, const Array *other, const Array *at) {
    require_type_of(at, value, "value");
    if (value->rank || other->rank || other->type != value->type) refuse("the values must be scalars of one type and kind");
    return number_of(value, "value");
}

SUBROUTINE(fetch_op)(const Window *window, const Array *value, Array *previous, const int *rank, PLACE, OPTIONAL const int *op, STATUS) {
    const sateen_primitive primitive = scalar_of(value, previous, at);
    const size_t first = offset_of(window, at, offset);
    FINISH(UNLESS_REFUSED(sateen_fetch_op(window->handle, value->base_addr, previous->base_addr, primitive, *rank, first, OP)));
}

SUBROUTINE(compare_swap)(const Window *window, const Array *expected, const Array *value, Array *previous, const int *rank, PLACE, STATUS) {
    const sateen_primitive primitive = (scalar_of(value, expected, at), scalar_of(value, previous, at));
    const size_t first = offset_of(window, at, offset);
    FINISH(UNLESS_REFUSED(sateen_compare_swap(window->handle, expected->base_addr, value->base_addr, previous->base_addr, primitive, *rank, first)));
}

SUBROUTINE(wait_until)(const Window *window, Array *at, const int *comparison, const Array *value, STATUS) {
    const sateen_primitive primitive = scalar_of(value, at, at);
    const size_t first = offset_of(window, at, NULL);
    FINISH(UNLESS_REFUSED(sateen_wait_until(window->handle, first, primitive, *comparison, value->base_addr, NULL)));
}

SUBROUTINE(flush)(const Window *window, OPTIONAL const int *rank, STATUS) {
    FINISH(rank ? sateen_flush(window->handle, *rank) : sateen_flush_all(window->handle));
}

SUBROUTINE(fence)(const Window *window, STATUS) { FINISH(sateen_fence(window->handle)); }
SUBROUTINE(lock)(const Window *window, const int *rank, const int *mode, STATUS) { FINISH(sateen_lock(window->handle, *rank, *mode)); }
SUBROUTINE(unlock)(const Window *window, const int *rank, STATUS) { FINISH(sateen_unlock(window->handle, *rank)); }
