// What the parts of the plug-in share. To keep Sateen's two kinds of forest apart, a PetscSF is
// called `sf` here.
#ifndef PLUGIN_H
#define PLUGIN_H

// First, so that PETSc's macros do not count its MPI calls as the program's.
#include <sateen_mpi.h>

#include <petsc/private/sfimpl.h>
#include <stdbool.h>

#if PETSC_VERSION_LT(3, 18, 0)
#error "The plug-in needs PETSc 3.18 or later."
#endif
// Ranks could not decide alike, since each knows only where its own arrays lie.
#if defined(PETSC_HAVE_CUDA) || defined(PETSC_HAVE_HIP) || defined(PETSC_HAVE_KOKKOS)
#error "The plug-in serves host memory only, and needs a PETSc without CUDA, HIP and Kokkos."
#endif
#if PETSC_VERSION_LT(3, 19, 0)
#define PETSC_SUCCESS 0
#endif

#define CALL_SATEEN(call) \
    PetscCheck((call) == SATEEN_SUCCESS, PETSC_COMM_SELF, PETSC_ERR_LIB, "Sateen: %s", sateen_last_error())

typedef enum { BROADCAST, REDUCE } Direction;

// plugin.c

// How many exchanges of a unit a PetscSF makes before that unit moves to Sateen.
extern PetscInt move_after;

// tally.c

// Who carried an exchange: Sateen, or PETSc for one of these reasons.
typedef enum {
    SERVED,
    TOO_FEW,
    ONE_RANK,
    OTHER_TYPE,
    OTHER_UNIT,
    OTHER_OPERATION,
    FETCH_AND_OP,
    OUTSIDE_WORLD,
    UNNAMED,
    OUTCOMES,
} Outcome;

// Counts an exchange. Its forest has been counted under `*forest`, or OUTCOMES if not at all.
void tally(Outcome outcome, Outcome *forest);
// Prints the counts of all ranks, and clears them. Collective.
PetscErrorCode view_tally(void);
extern bool tallying;

// job.c

// Collective over PETSC_COMM_WORLD, both.
PetscErrorCode start_job(void);
PetscErrorCode end_job(void);

enum { NAMES_EACH = 8 };

// The NAMES_EACH names from `first` that a graph's forests have in their team.
typedef struct {
    sateen_team *team;
    uint32_t first;
} Names;

// Draws a graph's names, or says in `*stays` why it has none. Collective.
PetscErrorCode draw_names(MPI_Comm comm, Names *names, Outcome *stays);

// unit.c

// A run of one predefined datatype. A width of 0 stands for any other unit.
typedef struct {
    MPI_Datatype element;
    size_t width;
} Unit;

// A unit as Sateen takes it.
typedef struct {
    sateen_primitive primitive;
    size_t width, bytes;
} Point;

PetscErrorCode decode_unit(MPI_Datatype datatype, Unit *unit);
PetscErrorCode point_of(Unit unit, Point *point);
// Sateen's operation that gives the same bits as PETSc's, or 0.
sateen_op operation_for(Unit unit, MPI_Op op);

static inline bool same_unit(Unit a, Unit b) { return a.element == b.element && a.width == b.width; }

// One call of the program.
typedef struct {
    Direction direction;
    MPI_Datatype datatype;
    MPI_Op op;
    const void *source;
    void *target;
} Call;

// edges.c

// The points from `first` up to `end`.
typedef struct {
    int64_t first, end;
} Span;

// Some of this rank's edges in the form of sateen_forest_create_listed. Indices count from the start
// of their span, since an array may begin before its memory does.
typedef struct {
    Span root_span, leaf_span;
    size_t leaf_count, incoming_count;
    int64_t *leaves;
    sateen_root *roots, *incoming;
} Edges;

// A Sateen forest of such edges.
typedef struct {
    sateen_forest *handle;
    // Of the source and of the target, in a broadcast.
    Span spans[2];
} Forest;

PetscErrorCode list_remote_edges(PetscSF sf, Edges *edges);
// With `in_place`, it leaves out edges from a point to the same point.
PetscErrorCode list_local_edges(PetscSF sf, bool in_place, Edges *edges);
// Makes the forest or, if it exists, gives it these edges. It frees them.
PetscErrorCode set_edges(Forest *forest, sateen_team *team, uint32_t name, Edges *edges);
PetscErrorCode free_forest(Forest *forest);

// A rank that has no edges may pass null arrays.
static inline void *span_start(const void *array, Span span, Point point) {
    return (void *)((uintptr_t)array + (uintptr_t)span.first * point.bytes);
}

// local.c

// The edges within this rank, in the forms that have been needed so far.
typedef struct {
    Forest all, in_place;
    // For each direction, whether replacing in place is known to depend on the order of the edges.
    enum { UNKNOWN, ANY_ORDER, IN_ORDER } order[2];
    PetscSF in_order;
} LocalEdges;

PetscErrorCode run_local_edges(PetscSF sf, LocalEdges *local, sateen_team *team, const Call *call, Point point,
                               sateen_op op);
PetscErrorCode free_local_edges(LocalEdges *local);

// hooks.c

// Puts the plug-in in front of the constructors of PETSc's types.
PetscErrorCode install_hooks(void);
// PETSc's own begin and end.
PetscErrorCode petsc_begin(PetscSF sf, const Call *call);
PetscErrorCode petsc_end(PetscSF sf, const Call *call);

// exchange.c

// The exchanges of one unit. PETSc matches messages by unit, so ranks may begin different units in
// different orders; each therefore has a forest of its own.
typedef struct {
    Unit unit;
    Point point;
    PetscInt exchanges; // up to move_after
    Forest forest;
} Lane;

// An exchange that Sateen has begun.
typedef struct {
    Call call;
    Lane *lane;
    sateen_exchange exchange;
} Pending;

// What the plug-in keeps from a PetscSF's set-up to its reset.
typedef struct {
    Outcome stays; // SERVED if its exchanges may move
    Names names;
    Lane lanes[NAMES_EACH];
    size_t lane_count;
    Pending *pending;
    size_t pending_count, pending_room;
    LocalEdges local;
} Graph;

// Gives null for a unit that is not served, or one too many. Lanes are numbered by a unit's first use, as
// PETSc's tags are.
PetscErrorCode find_lane(Graph *graph, MPI_Datatype datatype, Lane **found);
// Begins the call in Sateen, or says in `*outcome` why not. No rank waits, and all decide alike.
PetscErrorCode try_begin(PetscSF sf, Graph *graph, const Call *call, Outcome *outcome);
// Ends the call, if Sateen began it.
PetscErrorCode try_end(Graph *graph, const Call *call, bool *ended);
PetscErrorCode free_graph(Graph *graph);

#endif
