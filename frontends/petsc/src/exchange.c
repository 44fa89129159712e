// Which exchanges move to Sateen, and their begins and ends there. The choice rests only on what the
// ranks of a collective call have in common: the unit, the operation and the calls so far.

#include "plugin.h"

#if !defined(PETSC_USE_LOG)
#define LOG(counter, amount) ((void)(amount))
#elif PETSC_VERSION_LT(3, 19, 0)
#define LOG(counter, amount) (counter += (PetscLogDouble)(amount))
#else
#define LOG(counter, amount) ((void)PetscAddLogDouble(&counter, &counter##_th, (PetscLogDouble)(amount)))
#endif

// Adds to -log_view what PETSc's own exchange would have.
static PetscErrorCode log_exchange(PetscSF sf, const Lane *lane, const Call *call) {
    __typeof__(sf->nranks) count;
    const PetscInt *offsets;
    PetscCall(sf->ops->GetLeafRanks(sf, &count, NULL, &offsets, NULL));
    // At the roots, and at the leaves.
    const PetscInt messages[] = {count - sf->ndranks, sf->nranks - sf->ndranks};
    const size_t points[] = {(size_t)(offsets[count] - offsets[sf->ndranks]),
                             (size_t)(sf->roffset[sf->nranks] - sf->roffset[sf->ndranks])};
    const int from = call->direction, to = !from;
    LOG(petsc_isend_ct, messages[from]);
    LOG(petsc_isend_len, points[from] * lane->point.bytes);
    LOG(petsc_irecv_ct, messages[to]);
    LOG(petsc_irecv_len, points[to] * lane->point.bytes);
    if (call->op == MPI_REPLACE || lane->unit.element != MPIU_SCALAR) return PETSC_SUCCESS;
    return PetscLogFlops((PetscLogDouble)(points[to] * lane->unit.width));
}

PetscErrorCode find_lane(Graph *graph, MPI_Datatype datatype, Lane **found) {
    Unit unit;
    Point point;
    for (*found = graph->lanes; *found < graph->lanes + graph->lane_count; ++*found)
        if (same_unit((*found)->unit, (Unit){datatype, 1})) return PETSC_SUCCESS;
    PetscCall(decode_unit(datatype, &unit));
    for (*found = graph->lanes; *found < graph->lanes + graph->lane_count; ++*found)
        if (same_unit((*found)->unit, unit)) return PETSC_SUCCESS;
    *found = NULL;
    if (!unit.width || graph->lane_count == NAMES_EACH) return PETSC_SUCCESS;
    PetscCall(point_of(unit, &point));
    if (!point.bytes) return PETSC_SUCCESS;
    *found = &graph->lanes[graph->lane_count++];
    **found = (Lane){.unit = unit, .point = point};
    return PETSC_SUCCESS;
}

static PetscErrorCode read_edges(PetscSF sf, Graph *graph, Lane *lane) {
    Edges edges;
    PetscCall(list_remote_edges(sf, &edges));
    return set_edges(&lane->forest, graph->names.team, graph->names.first + (uint32_t)(lane - graph->lanes), &edges);
}

// VecScatterRemap moves a rank's roots, perhaps on some ranks only, and calls no method. Its one trace
// on every rank and at every call is that it sets the vectors' sizes to -1, for unknown. To PETSc any
// negative size is unknown, so -2 can mark a remap as seen.
static PetscErrorCode follow_remap(PetscSF sf, Graph *graph) {
    if (sf->vscat.from_n != -1) return PETSC_SUCCESS;
    PetscCall(free_local_edges(&graph->local));
    for (Lane *lane = graph->lanes; lane < graph->lanes + graph->lane_count; lane++)
        if (lane->forest.handle) PetscCall(read_edges(sf, graph, lane));
    sf->vscat.from_n = -2;
    return PETSC_SUCCESS;
}

static PetscErrorCode begin(PetscSF sf, Graph *graph, Lane *lane, const Call *call, sateen_op op) {
    PetscCall(follow_remap(sf, graph));
    if (!lane->forest.handle) PetscCall(read_edges(sf, graph, lane));
    if (graph->pending_count == graph->pending_room) {
        graph->pending_room = 2 * graph->pending_room + 1;
        PetscCall(PetscRealloc(graph->pending_room * sizeof(Pending), &graph->pending));
    }
    const Point point = lane->point;
    const void *source = span_start(call->source, lane->forest.spans[call->direction], point);
    sateen_exchange exchange;
    CALL_SATEEN((call->direction == BROADCAST ? sateen_forest_begin_broadcast : sateen_forest_begin_reduce)(
        lane->forest.handle, point.primitive, point.width, source, op, &exchange));
    graph->pending[graph->pending_count++] = (Pending){*call, lane, exchange};
    PetscCall(run_local_edges(sf, &graph->local, graph->names.team, call, point, op));
    return log_exchange(sf, lane, call);
}

PetscErrorCode try_begin(PetscSF sf, Graph *graph, const Call *call, Outcome *outcome) {
    Lane *lane;
    if ((*outcome = graph->stays) != SERVED) return PETSC_SUCCESS;
    PetscCall(find_lane(graph, call->datatype, &lane));
    const sateen_op op = lane ? operation_for(lane->unit, call->op) : 0;
    if (!lane) *outcome = OTHER_UNIT;
    else if (!op) *outcome = OTHER_OPERATION;
    else if (lane->exchanges < move_after) *outcome = TOO_FEW, lane->exchanges++;
    else PetscCall(begin(sf, graph, lane, call, op));
    return PETSC_SUCCESS;
}

// As in PETSc, an end names the latest begin with its arrays and an equal unit. A rank with no edges
// may have several such, some of them PETSc's; there it does not matter which ends first.
static PetscErrorCode find_pending(Graph *graph, const Call *call, Pending **found) {
    for (size_t i = graph->pending_count; i--;) {
        const Call *begun = &(*found = &graph->pending[i])->call;
        if (begun->direction != call->direction || begun->source != call->source || begun->target != call->target) continue;
        if (begun->datatype == call->datatype) return PETSC_SUCCESS;
        Unit unit;
        PetscCall(decode_unit(call->datatype, &unit));
        if (same_unit(unit, (*found)->lane->unit)) return PETSC_SUCCESS;
    }
    *found = NULL;
    return PETSC_SUCCESS;
}

PetscErrorCode try_end(Graph *graph, const Call *call, bool *ended) {
    Pending *found;
    PetscCall(find_pending(graph, call, &found));
    if (!(*ended = found)) return PETSC_SUCCESS;
    const Pending pending = *found;
    const Span written = pending.lane->forest.spans[!call->direction];
    PetscCheck(call->op == pending.call.op || written.first == written.end, PETSC_COMM_SELF, PETSC_ERR_ARG_INCOMP,
               "This exchange began with another operation; give its begin and its end the same");
    memmove(found, found + 1, (size_t)(graph->pending + --graph->pending_count - found) * sizeof *found);
    CALL_SATEEN(sateen_forest_end(pending.lane->forest.handle, pending.exchange,
                                  span_start(call->target, written, pending.lane->point)));
    return PETSC_SUCCESS;
}

PetscErrorCode free_graph(Graph *graph) {
    PetscCheck(!graph->pending_count, PETSC_COMM_SELF, PETSC_ERR_ARG_WRONGSTATE,
               "The PetscSF has %zu exchanges that have begun and not ended", graph->pending_count);
    for (size_t i = 0; i < graph->lane_count; i++) PetscCall(free_forest(&graph->lanes[i].forest));
    PetscCall(free_local_edges(&graph->local));
    PetscCall(PetscFree(graph->pending));
    *graph = (Graph){.stays = graph->stays == SERVED ? UNNAMED : graph->stays};
    return PETSC_SUCCESS;
}
