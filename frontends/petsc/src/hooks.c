// Stands in front of PETSc's types under their own names. A new type would miss the forests that
// PETSc makes `basic` by name, and fail its checks of that name. The other types are only counted.

#include <string.h>

#include "plugin.h"

typedef PetscErrorCode Constructor(PetscSF);

static struct {
    const char *name;
    Constructor *construct;
} types[] = {{PETSCSFBASIC, NULL},  {PETSCSFNEIGHBOR, NULL}, {PETSCSFALLGATHERV, NULL}, {PETSCSFALLGATHER, NULL},
             {PETSCSFGATHERV, NULL}, {PETSCSFGATHER, NULL},   {PETSCSFALLTOALL, NULL},   {PETSCSFWINDOW, NULL}};

// What the plug-in keeps for as long as a PetscSF has its type.
typedef struct {
    struct _PetscSFOps petsc;
    bool may_move;
    bool tallies; // only the first rank of a forest does
    Outcome tallied;
    Graph graph;
} State;

// `sf->data` is the type's own. PETSc uses this method's slot only in builds for devices.
static State *state_of(PetscSF sf) { return (State *)(void *)sf->ops->Malloc; }

PetscErrorCode petsc_begin(PetscSF sf, const Call *call) {
    const struct _PetscSFOps *petsc = &state_of(sf)->petsc;
    return (call->direction == BROADCAST ? petsc->BcastBegin : petsc->ReduceBegin)(
        sf, call->datatype, PETSC_MEMTYPE_HOST, call->source, PETSC_MEMTYPE_HOST, call->target, call->op);
}

PetscErrorCode petsc_end(PetscSF sf, const Call *call) {
    const struct _PetscSFOps *petsc = &state_of(sf)->petsc;
    return (call->direction == BROADCAST ? petsc->BcastEnd : petsc->ReduceEnd)(sf, call->datatype, call->source,
                                                                               call->target, call->op);
}

static PetscErrorCode begin(PetscSF sf, Call call) {
    State *state = state_of(sf);
    Outcome outcome;
    PetscCall(try_begin(sf, &state->graph, &call, &outcome));
    if (state->tallies) tally(outcome, &state->tallied);
    return outcome == SERVED ? PETSC_SUCCESS : petsc_begin(sf, &call);
}

static PetscErrorCode end(PetscSF sf, Call call) {
    bool ended = false;
    PetscCall(try_end(&state_of(sf)->graph, &call, &ended));
    return ended ? PETSC_SUCCESS : petsc_end(sf, &call);
}

static PetscErrorCode begin_broadcast(PetscSF sf, MPI_Datatype unit, PETSC_UNUSED PetscMemType root_memory,
                                      const void *roots, PETSC_UNUSED PetscMemType leaf_memory, void *leaves, MPI_Op op) {
    return begin(sf, (Call){BROADCAST, unit, op, roots, leaves});
}

static PetscErrorCode begin_reduce(PetscSF sf, MPI_Datatype unit, PETSC_UNUSED PetscMemType leaf_memory,
                                   const void *leaves, PETSC_UNUSED PetscMemType root_memory, void *roots, MPI_Op op) {
    return begin(sf, (Call){REDUCE, unit, op, leaves, roots});
}

static PetscErrorCode end_broadcast(PetscSF sf, MPI_Datatype unit, const void *roots, void *leaves, MPI_Op op) {
    return end(sf, (Call){BROADCAST, unit, op, roots, leaves});
}

static PetscErrorCode end_reduce(PetscSF sf, MPI_Datatype unit, const void *leaves, void *roots, MPI_Op op) {
    return end(sf, (Call){REDUCE, unit, op, leaves, roots});
}

static PetscErrorCode begin_fetch(PetscSF sf, MPI_Datatype unit, PetscMemType root_memory, void *roots,
                                  PetscMemType leaf_memory, const void *leaves, void *previous, MPI_Op op) {
    State *state = state_of(sf);
    Lane *lane;
    if (state->graph.stays == SERVED) PetscCall(find_lane(&state->graph, unit, &lane));
    if (state->tallies) tally(FETCH_AND_OP, &state->tallied);
    return state->petsc.FetchAndOpBegin(sf, unit, root_memory, roots, leaf_memory, leaves, previous, op);
}

// Ranks set their graphs up in one order, so they give each the same names.
static PetscErrorCode name_graph(PetscSF sf) {
    State *state = state_of(sf);
    if (!state->may_move) return PETSC_SUCCESS;
    return draw_names(PetscObjectComm((PetscObject)sf), &state->graph.names, &state->graph.stays);
}

static PetscErrorCode set_up(PetscSF sf) {
    PetscCall(state_of(sf)->petsc.SetUp(sf));
    return name_graph(sf);
}

// The result is set up without a call of its method.
static PetscErrorCode embed(PetscSF sf, PetscInt count, const PetscInt *selected, PetscSF *embedded) {
    PetscCall(state_of(sf)->petsc.CreateEmbeddedRootSF(sf, count, selected, embedded));
    return name_graph(*embedded);
}

static PetscErrorCode reset(PetscSF sf) {
    State *state = state_of(sf);
    PetscCall(free_graph(&state->graph));
    state->tallied = OUTCOMES;
    return state->petsc.Reset(sf);
}

static PetscErrorCode destroy(PetscSF sf) {
    State *state = state_of(sf);
    PetscCall(free_graph(&state->graph));
    *sf->ops = state->petsc;
    PetscCall(PetscFree(state));
    return sf->ops->Destroy(sf);
}

static PetscErrorCode construct(PetscSF sf, size_t type) {
    State *state;
    int rank, size;
    PetscCall(types[type].construct(sf));
    PetscCallMPI(MPI_Comm_rank(PetscObjectComm((PetscObject)sf), &rank));
    PetscCallMPI(MPI_Comm_size(PetscObjectComm((PetscObject)sf), &size));
    PetscCall(PetscNew(&state));
    state->petsc = *sf->ops;
    state->may_move = type == 0 && size > 1;
    state->tallies = tallying && rank == 0;
    state->tallied = OUTCOMES;
    state->graph.stays = size == 1 ? ONE_RANK : state->may_move ? UNNAMED : OTHER_TYPE;

    sf->ops->Malloc = (__typeof__(sf->ops->Malloc))(void *)state;
    sf->ops->BcastBegin = begin_broadcast, sf->ops->BcastEnd = end_broadcast;
    sf->ops->ReduceBegin = begin_reduce, sf->ops->ReduceEnd = end_reduce;
    sf->ops->FetchAndOpBegin = begin_fetch;
    sf->ops->Reset = reset, sf->ops->Destroy = destroy;
    if (state->may_move) sf->ops->SetUp = set_up, sf->ops->CreateEmbeddedRootSF = embed;
    return PETSC_SUCCESS;
}

static PetscErrorCode construct_by_name(PetscSF sf) {
    for (size_t type = 0; type < PETSC_STATIC_ARRAY_LENGTH(types); type++)
        if (!strcmp(types[type].name, ((PetscObject)sf)->type_name)) return construct(sf, type);
    SETERRQ(PETSC_COMM_SELF, PETSC_ERR_PLIB, "Sateen's plug-in does not know the type %s", ((PetscObject)sf)->type_name);
}

PetscErrorCode install_hooks(void) {
    PetscCall(PetscSFInitializePackage());
    for (size_t type = 0; type < PETSC_STATIC_ARRAY_LENGTH(types); type++) {
        PetscCall(PetscFunctionListFind(PetscSFList, types[type].name, &types[type].construct));
        if (types[type].construct) PetscCall(PetscSFRegister(types[type].name, construct_by_name));
    }
    return PETSC_SUCCESS;
}
