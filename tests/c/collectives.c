// Every collective against MPI's, on teams of each size up to the job's. An argument limits the
// words in a buffer.
#include <sateen_mpi.h>

#include "check.h"

enum { MAX_RANKS = 8, WORD = sizeof(int64_t) };

static sateen_team *team;
static MPI_Comm comm;
static int rank, size;
// The input, Sateen's result and MPI's.
static int64_t *given, *ours, *theirs;

static void fill(size_t count) {
    for (size_t i = 0; i < count; i++) ours[i] = theirs[i] = given[i] = (rank + 3) * (int64_t)(i % 1021 + 1) % 977;
}
#define SAME(count) CHECK(!memcmp(ours, theirs, (count) * WORD))

// Pairs (a, b) stand for x -> a x + b modulo 2^64. Composing them does not commute.
static void compose(void *earlier, const void *later, size_t count, void *user) {
    uint64_t *first = earlier;
    const uint64_t *second = later;
    CHECK(user == &team);
    for (size_t i = 0; i < 2 * count; i += 2)
        first[i + 1] = first[i + 1] * second[i] + second[i + 1], first[i] *= second[i];
}

static void compose_for_mpi(void *earlier, void *later, int *count, MPI_Datatype *type) {
    (void)type;
    for (int i = 0; i < *count; i++) {
        uint64_t pair[2];
        memcpy(pair, (uint64_t *)earlier + 2 * i, sizeof pair);
        compose(pair, (uint64_t *)later + 2 * i, 1, &team);
        memcpy((uint64_t *)later + 2 * i, pair, sizeof pair);
    }
}

// Leaves in `theirs` what Sateen's reduction of this kind leaves in place.
static void expect(sateen_reduction kind, size_t count, MPI_Datatype type, MPI_Op op, int root) {
    if (kind == SATEEN_REDUCTION_ALL) MPI_Allreduce(given, theirs, count, type, op, comm);
    if (kind == SATEEN_REDUCTION_ROOT) MPI_Reduce(given, rank == root ? theirs : NULL, count, type, op, root, comm);
    if (kind == SATEEN_REDUCTION_SCAN) MPI_Scan(given, theirs, count, type, op, comm);
    if (kind == SATEEN_REDUCTION_EXCLUSIVE_SCAN) MPI_Exscan(given, theirs, count, type, op, comm);
}

static void reductions(size_t count, int root) {
    MPI_Datatype pair;
    MPI_Op composition;
    MPI_Type_contiguous(2, MPI_UINT64_T, &pair), MPI_Type_commit(&pair);
    MPI_Op_create(compose_for_mpi, 0, &composition);
    for (sateen_reduction kind = SATEEN_REDUCTION_ALL; kind <= SATEEN_REDUCTION_EXCLUSIVE_SCAN; kind++) {
        int is_untouched = kind == SATEEN_REDUCTION_EXCLUSIVE_SCAN && rank == 0;
        sateen_op op = count % 2 ? SATEEN_SUM : SATEEN_MAX;
        fill(count), expect(kind, count, MPI_INT64_T, count % 2 ? MPI_SUM : MPI_MAX, root);
        if (kind == SATEEN_REDUCTION_ALL) OK(sateen_all_reduce(team, ours, count, SATEEN_I64, op));
        if (kind == SATEEN_REDUCTION_ROOT) OK(sateen_reduce(team, ours, count, SATEEN_I64, op, root));
        if (kind == SATEEN_REDUCTION_SCAN) OK(sateen_scan(team, ours, count, SATEEN_I64, op));
        if (kind == SATEEN_REDUCTION_EXCLUSIVE_SCAN) OK(sateen_exclusive_scan(team, ours, count, SATEEN_I64, op));
        CHECK(!memcmp(ours, is_untouched ? given : theirs, count * WORD));

        fill(count), expect(kind, count / 2, pair, composition, root);
        OK(sateen_reduce_with(team, kind, ours, count / 2, 2 * WORD, compose, &team, 0, root));
        CHECK(!memcmp(ours, is_untouched ? given : theirs, count * WORD));
    }
    MPI_Op_free(&composition), MPI_Type_free(&pair);

    // These go on inside MPI's call.
    sateen_request *requests[2];
    fill(count);
    OK(sateen_start_barrier(team, &requests[0]));
    OK(sateen_start_all_reduce(team, ours, count, SATEEN_I64, SATEEN_BIT_XOR, &requests[1]));
    expect(SATEEN_REDUCTION_ALL, count, MPI_INT64_T, MPI_BXOR, 0);
    OK(sateen_request_wait_all(2, requests));
    SAME(count);
}

typedef struct {
    size_t bytes[MAX_RANKS], words;
    int counts[MAX_RANKS], starts[MAX_RANKS];
} parts;

// Unequal parts, of which some are empty, between `one` rank and each.
static parts unequal(size_t count, int one, int is_sender) {
    parts made = {.words = 0};
    for (int other = 0; other < size; other++) {
        made.counts[other] = count * (is_sender ? (3 * one + other) % 4 : (3 * other + one) % 4) / 3;
        made.starts[other] = made.words, made.words += made.counts[other];
        made.bytes[other] = made.counts[other] * WORD;
    }
    return made;
}

static void copies(size_t all, int root) {
    size_t each = all / size;
    parts in = unequal(each, 0, 0), sent = unequal(each, rank, 1), received = unequal(each, rank, 0);
    MPI_Datatype word = MPI_INT64_T;

    fill(all), MPI_Bcast(theirs, all, word, root, comm);
    OK(sateen_broadcast(team, ours, all * WORD, root)), SAME(all);

    fill(all), MPI_Allgather(given, each, word, theirs, each, word, comm);
    OK(sateen_all_gather(team, rank % 2 ? given : ours, each * WORD, ours)), SAME(all);
    fill(all), MPI_Allgatherv(given, in.counts[rank], word, theirs, in.counts, in.starts, word, comm);
    OK(sateen_all_gather_unequal(team, given, ours, in.bytes)), SAME(all);

    fill(all), MPI_Gather(given, each, word, theirs, each, word, root, comm);
    OK(sateen_gather(team, ours, each * WORD, rank == root ? ours : NULL, NULL, root)), SAME(all);
    fill(all), MPI_Gatherv(given, in.counts[rank], word, theirs, in.counts, in.starts, word, root, comm);
    OK(sateen_gather(team, given, in.bytes[rank], ours, in.bytes, root)), SAME(all);

    fill(all), MPI_Scatter(given, each, word, theirs, each, word, root, comm);
    OK(sateen_scatter(team, rank == root ? ours : NULL, NULL, ours, each * WORD, root)), SAME(all);
    fill(all), MPI_Scatterv(given, in.counts, in.starts, word, theirs, in.counts[rank], word, root, comm);
    OK(sateen_scatter(team, given, in.bytes, ours, in.bytes[rank], root)), SAME(all);

    fill(all), MPI_Alltoall(given, each, word, theirs, each, word, comm);
    OK(sateen_all_to_all(team, given, each * WORD, ours)), SAME(all);
    fill(all), MPI_Alltoallv(given, sent.counts, sent.starts, word, theirs, received.counts, received.starts, word, comm);
    OK(sateen_all_to_all_unequal(team, given, sent.bytes, ours, received.bytes)), SAME(all);
}

// Records of three words, as a particle code moves them with MPI.
static void sparse_exchange(size_t all) {
    static void *received;
    static size_t capacity;
    size_t count = all / 3 / size, received_count;
    int *owners = malloc((count + 1) * sizeof *owners);
    parts out = {.words = 0}, in = out;
    fill(3 * count);
    for (size_t i = 0; i < count; i++) owners[i] = (rank + given[3 * i] % 3 * 2) % size;
    for (int owner = 0; owner < size; owner++) {
        out.starts[owner] = out.words;
        for (size_t i = 0; i < count; i++)
            if (owners[i] == owner) memcpy(ours + out.words, given + 3 * i, 3 * WORD), out.words += 3;
        out.counts[owner] = out.words - out.starts[owner];
    }
    MPI_Alltoall(out.counts, 1, MPI_INT, in.counts, 1, MPI_INT, comm);
    for (int from = 0; from < size; from++) in.starts[from] = in.words, in.words += in.counts[from];
    MPI_Alltoallv(ours, out.counts, out.starts, MPI_INT64_T, theirs, in.counts, in.starts, MPI_INT64_T, comm);

    OK(sateen_sparse_exchange(team, given, count, 3 * WORD, owners, &received, &capacity, &received_count));
    CHECK(3 * received_count == in.words && received_count <= capacity);
    CHECK(!in.words || !memcmp(received, theirs, in.words * WORD));
    free(owners);
}

// One rank's bad argument fails the call everywhere, and changes nothing.
static void refusals(void) {
    int last = rank == size - 1;
    void *received = NULL;
    size_t capacity = 0, count = 7;
    sateen_request *request;
    fill(2 * MAX_RANKS);
    FAILS(sateen_reduce(team, ours, 1, SATEEN_I64, SATEEN_SUM, last ? -1 : 0), RANK, "no rank -1");
    FAILS(sateen_reduce_with(team, last ? 1 : SATEEN_REDUCTION_ALL, ours, 1, 16, compose, &team, 0, 0), ARGUMENT, "SATEEN_REDUCTION_");
    NULL_REFUSED(sateen_reduce_with(team, SATEEN_REDUCTION_ALL, ours, 1, 16, last ? NULL : compose, &team, 0, 0), "function");
    NULL_REFUSED(sateen_gather(team, given, WORD, NULL, NULL, size - 1), "all");
    FAILS(sateen_all_to_all(team, last ? ours : given, WORD, ours), ARGUMENT, "overlap");
    FAILS(sateen_sparse_exchange(team, given, 1, WORD, &(int){last ? size : 0}, &received, &capacity, &count), RANK, "record 0 goes to");
    OK(sateen_start_all_reduce(team, ours, 1, SATEEN_F64, last ? SATEEN_BIT_OR : SATEEN_SUM, &request));
    FAILS(sateen_request_wait(&request), ARGUMENT, "bit-or");
    if (size > 1) FAILS(sateen_gather(team, given, last ? 2 * WORD : WORD, ours, NULL, 0), MISMATCH, "another size");
    CHECK(!received && count == 7), SAME(2 * MAX_RANKS);
}

int main(int argc, char **argv) {
    static const size_t lengths[] = {0, 1, 14, 1001, 2400, 40001, 600000};
    size_t longest = argc > 1 ? strtoul(argv[1], NULL, 10) : lengths[COUNT(lengths) - 1];
    sateen_team *world;
    MPI_Init(&argc, &argv);
    OK(sateen_init_mpi(MPI_COMM_WORLD, &world));
    int own = sateen_team_rank(world), all = sateen_team_size(world);
    CHECK(all <= MAX_RANKS);
    given = malloc(longest * WORD), ours = malloc(longest * WORD), theirs = malloc(longest * WORD);
    for (int first = all; 2 * first >= all; first--) {
        MPI_Comm_split(MPI_COMM_WORLD, own < first, -own, &comm);
        OK(sateen_team_split(world, own < first, -own, &team));
        rank = sateen_team_rank(team), size = sateen_team_size(team);
        for (size_t i = 0; i < COUNT(lengths) && lengths[i] <= longest; i++)
            reductions(lengths[i], i % size), copies(lengths[i], (i + 1) % size), sparse_exchange(lengths[i]);
        refusals();
        OK(sateen_team_free(team)), MPI_Comm_free(&comm);
    }
    OK(sateen_finalize(world));
    MPI_Finalize();
    if (own == 0) puts("passed");
    return 0;
}
