// From PETSc's lists to Sateen's forests. Both of PETSc's lists are by rank, with this rank first.
// A root's index is taken from its owner's list alone, since VecScatterRemap spoils the leaves' copy.

#include "plugin.h"

static void widen(Span *span, int64_t index) {
    if (span->first == span->end) *span = (Span){index, index + 1};
    if (index < span->first) span->first = index;
    if (index >= span->end) span->end = index + 1;
}

static PetscErrorCode allocate(Edges *edges, PetscInt leaves, PetscInt incoming) {
    *edges = (Edges){0};
    return PetscMalloc3(leaves, &edges->leaves, leaves, &edges->roots, incoming, &edges->incoming);
}

static void add_leaf(Edges *edges, int64_t leaf, sateen_root root) {
    widen(&edges->leaf_span, leaf);
    edges->leaves[edges->leaf_count] = leaf;
    edges->roots[edges->leaf_count++] = root;
}

static void count_from_spans(Edges *edges) {
    for (size_t i = 0; i < edges->leaf_count; i++) edges->leaves[i] -= edges->leaf_span.first;
    for (size_t i = 0; i < edges->incoming_count; i++) edges->incoming[i].index -= edges->root_span.first;
}

PetscErrorCode list_remote_edges(PetscSF sf, Edges *edges) {
    __typeof__(sf->nranks) count;
    const PetscMPIInt *ranks;
    const PetscInt *offsets, *roots;
    PetscCall(PetscSFGetLeafRanks(sf, &count, &ranks, &offsets, &roots));
    PetscCall(allocate(edges, sf->roffset[sf->nranks] - sf->roffset[sf->ndranks], offsets[count] - offsets[sf->ndranks]));
    for (PetscInt group = sf->ndranks; group < sf->nranks; group++)
        for (PetscInt i = sf->roffset[group]; i < sf->roffset[group + 1]; i++)
            add_leaf(edges, sf->rmine[i], (sateen_root){sf->ranks[group], 0});
    for (PetscInt group = sf->ndranks; group < count; group++)
        for (PetscInt i = offsets[group]; i < offsets[group + 1]; i++) {
            widen(&edges->root_span, roots[i]);
            edges->incoming[edges->incoming_count++] = (sateen_root){ranks[group], roots[i]};
        }
    count_from_spans(edges);
    return PETSC_SUCCESS;
}

PetscErrorCode list_local_edges(PetscSF sf, bool in_place, Edges *edges) {
    const PetscInt count = sf->roffset[sf->ndranks], *roots;
    PetscCall(PetscSFGetLeafRanks(sf, NULL, NULL, NULL, &roots));
    PetscCall(allocate(edges, count, 0));
    for (PetscInt i = 0; i < count; i++) {
        if (in_place && roots[i] == sf->rmine[i]) continue;
        widen(&edges->root_span, roots[i]);
        add_leaf(edges, sf->rmine[i], (sateen_root){sf->ranks[0], roots[i]});
    }
    for (size_t i = 0; i < edges->leaf_count; i++) edges->roots[i].index -= edges->root_span.first;
    count_from_spans(edges);
    return PETSC_SUCCESS;
}

PetscErrorCode set_edges(Forest *forest, sateen_team *team, uint32_t name, Edges *edges) {
    const size_t root_count = (size_t)(edges->root_span.end - edges->root_span.first);
    if (forest->handle)
        CALL_SATEEN(sateen_forest_relist(forest->handle, root_count, edges->leaf_count, edges->leaves, edges->roots,
                                         edges->incoming_count, edges->incoming));
    else
        CALL_SATEEN(sateen_forest_create_listed(team, name, root_count, edges->leaf_count, edges->leaves, edges->roots,
                                                edges->incoming_count, edges->incoming, &forest->handle));
    forest->spans[0] = edges->root_span, forest->spans[1] = edges->leaf_span;
    return PetscFree3(edges->leaves, edges->roots, edges->incoming);
}

PetscErrorCode free_forest(Forest *forest) {
    sateen_forest *handle = forest->handle;
    forest->handle = NULL;
    if (handle) CALL_SATEEN(sateen_forest_free(handle));
    return PETSC_SUCCESS;
}
