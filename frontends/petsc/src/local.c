// The edges within a rank. PETSc runs them during the begin, one after another, so in arrays that
// overlap a later edge may read what an earlier one wrote. Sateen reads all before it writes, and
// gets only the calls in which that makes no difference.

#include "plugin.h"

#include <petscbt.h>

static PetscErrorCode make_forest(PetscSF sf, bool in_place, sateen_team *team, Forest *forest) {
    Edges edges;
    PetscCall(list_local_edges(sf, in_place, &edges));
    // A forest with no neighbours shares its name with no one.
    return set_edges(forest, team, 0, &edges);
}

static PetscErrorCode run_forest(const Forest *forest, const Call *call, Point point, sateen_op op) {
    const void *source = span_start(call->source, forest->spans[call->direction], point);
    void *target = span_start(call->target, forest->spans[!call->direction], point);
    CALL_SATEEN((call->direction == BROADCAST ? sateen_forest_broadcast : sateen_forest_reduce)(
        forest->handle, point.primitive, point.width, source, target, op));
    return PETSC_SUCCESS;
}

static bool overlap(const Forest *forest, const Call *call, Point point) {
    const Span read = forest->spans[call->direction], written = forest->spans[!call->direction];
    const uintptr_t source = (uintptr_t)span_start(call->source, read, point);
    const uintptr_t target = (uintptr_t)span_start(call->target, written, point);
    return source < target + (size_t)(written.end - written.first) * point.bytes &&
           target < source + (size_t)(read.end - read.first) * point.bytes;
}

// Whether, within one array, any edge reads a point that another edge changes.
static PetscErrorCode reads_what_changes(PetscSF sf, Direction direction, Span written, bool *found) {
    const PetscInt count = sf->roffset[sf->ndranks], *roots;
    PetscBT changed;
    PetscCall(PetscSFGetLeafRanks(sf, NULL, NULL, NULL, &roots));
    const PetscInt *from = direction == BROADCAST ? roots : sf->rmine, *to = direction == BROADCAST ? sf->rmine : roots;
    PetscCall(PetscBTCreate((PetscInt)(written.end - written.first), &changed));
    for (PetscInt i = 0; i < count; i++)
        if (from[i] != to[i]) PetscCall(PetscBTSet(changed, (PetscInt)(to[i] - written.first)));
    *found = false;
    for (PetscInt i = 0; i < count && !*found; i++)
        *found = from[i] >= written.first && from[i] < written.end &&
                 PetscBTLookup(changed, (PetscInt)(from[i] - written.first));
    return PetscBTDestroy(&changed);
}

// A PetscSF of one rank with the same edges in the same order.
static PetscErrorCode make_in_order(PetscSF sf, Span root_span, PetscSF *made) {
    const PetscInt count = sf->roffset[sf->ndranks], *indices;
    PetscSFNode *roots;
    PetscCall(PetscSFGetLeafRanks(sf, NULL, NULL, NULL, &indices));
    PetscCall(PetscCalloc1(count, &roots));
    PetscCall(PetscSFCreate(PETSC_COMM_SELF, made));
    (*made)->allow_multi_leaves = PETSC_TRUE;
    PetscCall(PetscSFSetGraph(*made, (PetscInt)root_span.end, count, sf->rmine, PETSC_COPY_VALUES, roots, PETSC_OWN_POINTER));
    // The leaves ascend already, but PETSc's sort of them would have reordered the roots of equal ones.
    for (PetscInt i = 0; i < count; i++) roots[i].index = indices[i];
    return PetscSFSetUp(*made);
}

PetscErrorCode run_local_edges(PetscSF sf, LocalEdges *local, sateen_team *team, const Call *call, Point point,
                               sateen_op op) {
    if (!sf->ndranks) return PETSC_SUCCESS;
    if (!local->all.handle) PetscCall(make_forest(sf, false, team, &local->all));
    if (!overlap(&local->all, call, point)) return run_forest(&local->all, call, point, op);

    if (call->source == call->target && op == SATEEN_REPLACE) {
        if (local->order[call->direction] == UNKNOWN) {
            bool found = true;
            PetscCall(reads_what_changes(sf, call->direction, local->all.spans[!call->direction], &found));
            local->order[call->direction] = found ? IN_ORDER : ANY_ORDER;
        }
        if (local->order[call->direction] == ANY_ORDER) {
            if (!local->in_place.handle) PetscCall(make_forest(sf, true, team, &local->in_place));
            return run_forest(&local->in_place, call, point, op);
        }
    }
    if (!local->in_order) PetscCall(make_in_order(sf, local->all.spans[0], &local->in_order));
    PetscCall(petsc_begin(local->in_order, call));
    return petsc_end(local->in_order, call);
}

PetscErrorCode free_local_edges(LocalEdges *local) {
    PetscCall(free_forest(&local->all));
    PetscCall(free_forest(&local->in_place));
    local->order[BROADCAST] = local->order[REDUCE] = UNKNOWN;
    return PetscSFDestroy(&local->in_order);
}
