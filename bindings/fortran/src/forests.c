// Forests, and the grids of halos. A call that is refused here is still made, with an argument that fails
// it on the ranks that would wait.
#include "glue.h"

SUBROUTINE(forest_create)(const Team *team, const Integers *root_count, const Integers *ranks, const Integers *indices,
                          OUT Forest *forest, OPTIONAL const Integers *leaves, STATUS) {
    const size_t count = count_of(indices, "indices"), roots_here = (size_t)integer_of(root_count, "root_count");
    int64_t *owners = integers_of(ranks, count, 0, "ranks"), *places = integers_of(indices, count, 1, "indices");
    int64_t *own = integers_of(leaves, count, 1, "leaves");
    sateen_root *roots = is_refused() ? NULL : calloc(count + 1, sizeof *roots);
    for (size_t i = 0; roots && i < count; i++) roots[i] = (sateen_root){owners[i], places[i]};
    const int outcome = sateen_forest_create(team->handle, roots_here, roots ? count : 1, own, roots, &forest->handle);
    free(owners), free(places), free(own), free(roots);
    FINISH(outcome);
}

SUBROUTINE(forest_create_global)(const Team *team, const Integers *first_root, const Integers *root_count, const Integers *indices,
                                 OUT Forest *forest, OPTIONAL const Integers *leaves, STATUS) {
    const size_t count = count_of(indices, "indices"), roots_here = (size_t)integer_of(root_count, "root_count");
    int64_t *first = integers_of(first_root, 1, 1, "first_root"), *roots = integers_of(indices, count, 1, "indices");
    int64_t *own = integers_of(leaves, count, 1, "leaves");
    const int outcome = is_refused() ? sateen_forest_create_global(team->handle, 0, 0, 1, NULL, NULL, &forest->handle)
                                     : sateen_forest_create_global(team->handle, (size_t)*first, roots_here, count, own, roots, &forest->handle);
    free(first), free(roots), free(own);
    FINISH(outcome);
}

SUBROUTINE(forest_free)(Forest *forest, STATUS) {
    const int outcome = sateen_forest_free(forest->handle);
    forest->handle = NULL;
    FINISH(outcome);
}

static void require_points(Row row, size_t points, size_t width, const char *name) {
    const size_t values = count_of(row.array, name);
    if (width && values / width < points) refuse("`%s` has %zu values, but the forest has %zu points of %zu there", name, values, points, width);
}

// With an `exchange`, it only starts. Without `leaves`, they lie among the roots.
static int exchange_on(const Forest *forest, bool reduces, Array *roots, Array *leaves, sateen_op op, const int *width, Exchange *exchange) {
    const Row at_roots = row_of(roots, "roots"), own = row_of(leaves, "leaves"), at_leaves = leaves ? own : at_roots;
    const size_t values = width ? (size_t)*width : 1;
    require_points(at_roots, sateen_forest_root_count(forest->handle), values, "roots");
    require_points(at_leaves, sateen_forest_leaf_extent(forest->handle), values, leaves ? "leaves" : "roots");
    if (leaves && (leaves->type != roots->type || leaves->elem_len != roots->elem_len)) refuse("`roots` and `leaves` differ in type or kind");
    if (exchange && (at_roots.scattered || own.scattered)) refuse("an exchange that is started needs contiguous arrays");
    const sateen_primitive primitive = op == SATEEN_REPLACE ? primitive_of(roots) : number_of(roots, "roots");
    const size_t elements = primitive ? values * (roots->elem_len / sateen_primitive_size(primitive)) : 0;
    const sateen_forest_arrays arrays = {is_refused() ? 0 : primitive, op, elements, (reduces ? at_leaves : at_roots).data,
                                         (reduces ? at_roots : at_leaves).data};
    sateen_exchange number = 0;
    int outcome = sateen_forest_start(forest->handle, reduces ? SATEEN_EXCHANGE_REDUCE : SATEEN_EXCHANGE_BROADCAST, 1, &arrays, 0, &number);
    if (exchange) *exchange = (Exchange){forest->handle, (int64_t)number};
    else if (!outcome) outcome = sateen_forest_wait(forest->handle, number);
    release(at_roots, !outcome && (reduces || !leaves)), release(own, !outcome && !reduces);
    return outcome;
}

#define EXCHANGE ASYNCHRONOUS Array *roots, OPTIONAL ASYNCHRONOUS Array *leaves, OPTIONAL const int *op, OPTIONAL const int *width, OPTIONAL OUT Exchange *exchange

SUBROUTINE(forest_broadcast)(const Forest *forest, EXCHANGE, STATUS) {
    FINISH(exchange_on(forest, false, roots, leaves, op ? *op : SATEEN_REPLACE, width, exchange));
}

SUBROUTINE(forest_reduce)(const Forest *forest, EXCHANGE, STATUS) {
    FINISH(exchange_on(forest, true, roots, leaves, op ? *op : SATEEN_SUM, width, exchange));
}

SUBROUTINE(forest_wait)(Exchange *exchange, STATUS) {
    const int outcome = sateen_forest_wait(exchange->forest, (sateen_exchange)exchange->number);
    *exchange = (Exchange){0};
    FINISH(outcome);
}

SUBROUTINE(grid_create)(const Team *team, const Integers *sizes, OUT Grid *grid, OPTIONAL const Integers *overlap,
                        OPTIONAL const Integers *periodic, OPTIONAL const Integers *box, OPTIONAL const Integers *ranks,
                        OPTIONAL const Integers *cuts, STATUS) {
    const size_t dims = count_of(sizes, "sizes");
    size_t *whole = (size_t *)integers_of(sizes, dims, 0, "sizes"), *along = (size_t *)integers_of(ranks, dims, 0, "ranks");
    size_t *layers = (size_t *)integers_of(overlap, 2 * dims, 0, "overlap"), stretches = 0;
    int64_t *wraps = integers_of(periodic, dims, 0, "periodic");
    for (size_t axis = 0; along && axis < dims; axis++) stretches += along[axis];
    if (cuts && !along) refuse("`cuts` needs `ranks`");
    size_t *extents = (size_t *)integers_of(cuts, stretches, 0, "cuts"), *next = extents;
    const size_t **by_axis = calloc(dims + 1, sizeof *by_axis);
    int *wraps_by_axis = calloc(dims + 1, sizeof *wraps_by_axis);
    if (!by_axis || !wraps_by_axis) refuse("there is no memory for the grid");
    for (size_t axis = 0; axis < dims && !is_refused(); axis++) {
        wraps_by_axis[axis] = wraps && wraps[axis];
        if (extents && along[axis]) by_axis[axis] = next, next += along[axis];
    }
    const uint64_t flags = SATEEN_HALO_COLUMN_MAJOR | (box && integer_of(box, "box") ? SATEEN_HALO_BOX : 0);
    grid->dims = dims;
    const int outcome = UNLESS_REFUSED(sateen_grid_create(sateen_team_size(team->handle), dims, whole, along, by_axis, layers, wraps_by_axis, flags, &grid->handle));
    free(whole), free(along), free(layers), free(wraps), free(extents), free(by_axis), free(wraps_by_axis);
    FINISH(outcome);
}

SUBROUTINE(grid_patch)(const Grid *grid, const int *rank, Integers *lower, Integers *upper, STATUS) {
    int64_t *first = calloc(2 * grid->dims + 1, sizeof *first), *last = first ? first + grid->dims : NULL;
    const int outcome = sateen_grid_patch(grid->handle, *rank, (size_t *)first, (size_t *)last);
    for (size_t axis = 0; !outcome && axis < grid->dims; axis++) last[axis] += first[axis]++;
    if (!outcome) set_integers(lower, grid->dims, first, "lower"), set_integers(upper, grid->dims, last, "upper");
    free(first);
    FINISH(outcome);
}

SUBROUTINE(grid_owner)(const Grid *grid, const Integers *point, OUT int *rank, STATUS) {
    // A point may lie before the start of a periodic axis.
    int64_t *coordinates = integers_of(point, grid->dims, INT32_MIN, "point");
    for (size_t axis = 0; coordinates && axis < grid->dims; axis++) coordinates[axis] += (int64_t)INT32_MIN - 1;
    sateen_root owner;
    const int outcome = UNLESS_REFUSED(sateen_grid_owner(grid->handle, coordinates, &owner));
    if (!outcome) *rank = (int)owner.rank;
    free(coordinates);
    FINISH(outcome);
}

SUBROUTINE(forest_from_grid)(const Team *team, const Grid *grid, OUT Forest *forest, STATUS) {
    FINISH(sateen_forest_from_grid(team->handle, grid->handle, &forest->handle));
}

SUBROUTINE(grid_free)(Grid *grid) {
    sateen_grid_free(grid->handle);
    *grid = (Grid){0};
}
