// The job, teams and collectives. A collective that is refused here is still made, with an argument that
// fails it on every member.
#include <dlfcn.h>

#include "glue.h"

extern const Mpi open_mpi __attribute__((weak, visibility("hidden"))), mpich __attribute__((weak, visibility("hidden")));

const Mpi *find_mpi(void) {
    const bool is_open_mpi = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
    const Mpi *mpi = is_open_mpi ? &open_mpi : &mpich;
    if (!dlsym(RTLD_DEFAULT, "MPI_Initialized")) return refuse("the program has no MPI; build it with mpifort"), NULL;
    if (!mpi) refuse("Sateen was installed without %s; install it again with MPICC set to that MPI's mpicc", is_open_mpi ? "Open MPI" : "this MPI");
    return mpi;
}

SUBROUTINE(init)(OUT Team *world, OPTIONAL const MpiHandle *comm, STATUS) {
    const Mpi *mpi = comm ? find_mpi() : NULL;
    const int outcome = UNLESS_REFUSED(mpi ? mpi->init(*comm, &world->handle) : sateen_init(&world->handle));
    if (!outcome) whole_job = world->handle;
    FINISH(outcome);
}

SUBROUTINE(finalize)(Team *world, STATUS) {
    const int outcome = sateen_finalize(world->handle);
    if (outcome != SATEEN_ERROR_ARGUMENT && whole_job == world->handle) whole_job = NULL;
    if (outcome != SATEEN_ERROR_ARGUMENT) world->handle = NULL;
    FINISH(outcome);
}

SUBROUTINE(abort)(const Team *team, const int *code) { sateen_abort(team->handle, *code); }
SUBROUTINE(progress)(const Team *team, STATUS) { FINISH(sateen_progress(team->handle)); }
SUBROUTINE(set_deadline)(OPTIONAL const double *seconds, STATUS) { FINISH(sateen_set_deadline(seconds ? *seconds : __builtin_inf())); }
FUNCTION(team_rank)(const Team *team) { return sateen_team_rank(team->handle); }
FUNCTION(team_size)(const Team *team) { return sateen_team_size(team->handle); }

SUBROUTINE(team_split)(const Team *team, const int *colour, const int *key, OUT Team *part, STATUS) {
    FINISH(sateen_team_split(team->handle, *colour, *key, &part->handle));
}

SUBROUTINE(team_free)(Team *team, STATUS) {
    const int outcome = sateen_team_free(team->handle);
    if (!outcome) team->handle = NULL;
    FINISH(outcome);
}

SUBROUTINE(barrier)(const Team *team, STATUS) { FINISH(sateen_barrier(team->handle)); }

// No buffer is this long.
static size_t unless_refused(size_t bytes) { return is_refused() ? SIZE_MAX : bytes; }

SUBROUTINE(broadcast)(const Team *team, Array *data, const int *root, STATUS) {
    const Row row = row_of(data, "data");
    const int outcome = sateen_broadcast(team->handle, row.data, unless_refused(row.bytes), *root);
    release(row, !outcome);
    FINISH(outcome);
}

static int combine(const Team *team, Array *data, int op, sateen_reduction kind, int root) {
    const Row row = row_of(data, "data");
    const sateen_primitive primitive = number_of(data, "data");
    const size_t count = unless_refused(count_of(data, "data"));
    const int outcome = kind == SATEEN_REDUCTION_ROOT ? sateen_reduce(team->handle, row.data, count, primitive, op, root)
                        : (kind == SATEEN_REDUCTION_ALL ? sateen_all_reduce : sateen_scan)(team->handle, row.data, count, primitive, op);
    release(row, !outcome);
    return outcome;
}

SUBROUTINE(all_reduce)(const Team *team, Array *data, const int *op, STATUS) { FINISH(combine(team, data, *op, SATEEN_REDUCTION_ALL, 0)); }
SUBROUTINE(scan)(const Team *team, Array *data, const int *op, STATUS) { FINISH(combine(team, data, *op, SATEEN_REDUCTION_SCAN, 0)); }

SUBROUTINE(reduce)(const Team *team, Array *data, const int *op, const int *root, STATUS) {
    FINISH(combine(team, data, *op, SATEEN_REDUCTION_ROOT, *root));
}

static void require_one_type(const Array *from, const Array *to) {
    if (from->type != to->type || from->elem_len != to->elem_len) refuse("the two arrays differ in type or kind");
}

// The size of each member's part of `whole`, which is checked. Null if they are equal, and so as `part`.
static size_t *parts_of(const Team *team, Row whole, Row part, const Integers *counts, const char *name) {
    require_one_type(part.array, whole.array);
    const size_t members = team->handle ? (size_t)sateen_team_size(team->handle) : 0;
    size_t *sizes = (size_t *)integers_of(counts, members, 0, "counts"), total = sizes ? 0 : members * part.bytes;
    for (size_t i = 0; sizes && i < members; i++) total += sizes[i] *= whole.array->elem_len;
    if (total > whole.bytes) refuse("`%s` has %zu bytes, but the members' parts have %zu", name, whole.bytes, total);
    return sizes;
}

SUBROUTINE(all_gather)(const Team *team, const Array *mine, Array *all, OPTIONAL const Integers *counts, STATUS) {
    const Row part = row_of(mine, "mine"), whole = row_of(all, "all");
    size_t *sizes = parts_of(team, whole, part, counts, "all");
    if (sizes && team->handle && sizes[sateen_team_rank(team->handle)] != part.bytes) refuse("`mine` does not have this rank's count");
    const int outcome = sizes && !is_refused() ? sateen_all_gather_unequal(team->handle, part.data, whole.data, sizes)
                                               : sateen_all_gather(team->handle, part.data, unless_refused(part.bytes), whole.data);
    release(part, false), release(whole, !outcome), free(sizes);
    FINISH(outcome);
}

SUBROUTINE(gather)(const Team *team, const Array *mine, Array *all, const int *root, OPTIONAL const Integers *counts, STATUS) {
    const bool is_root = *root == sateen_team_rank(team->handle);
    const Row part = row_of(mine, "mine"), whole = row_of(is_root ? all : NULL, "all");
    size_t *sizes = is_root ? parts_of(team, whole, part, counts, "all") : NULL;
    const int outcome = sateen_gather(team->handle, part.data, unless_refused(part.bytes), whole.data, sizes, *root);
    release(part, false), release(whole, !outcome), free(sizes);
    FINISH(outcome);
}

SUBROUTINE(scatter)(const Team *team, const Array *all, Array *mine, const int *root, OPTIONAL const Integers *counts, STATUS) {
    const bool is_root = *root == sateen_team_rank(team->handle);
    const Row part = row_of(mine, "mine"), whole = row_of(is_root ? all : NULL, "all");
    size_t *sizes = is_root ? parts_of(team, whole, part, counts, "all") : NULL;
    const int outcome = sateen_scatter(team->handle, whole.data, sizes, part.data, unless_refused(part.bytes), *root);
    release(part, !outcome), release(whole, false), free(sizes);
    FINISH(outcome);
}

SUBROUTINE(all_to_all)(const Team *team, const Array *source, Array *target, STATUS) {
    const Row from = row_of(source, "source"), to = row_of(target, "target");
    const size_t members = (size_t)abs(sateen_team_size(team->handle));
    require_one_type(source, target);
    if (from.bytes != to.bytes || count_of(source, "source") % members) refuse("`source` and `target` must each have %zu equal parts", members);
    const int outcome = sateen_all_to_all(team->handle, from.data, unless_refused(from.bytes / members), to.data);
    release(from, false), release(to, !outcome);
    FINISH(outcome);
}
