/* Times Global Arrays calls on two ranks: timing [SECONDS-PER-BATCH]
 * Rank 0 works on rank 1's half of an array while rank 1 waits in a sync. Each line is a name, a
 * tab, and the microseconds per call in the quickest of several batches, each ended by a fence. */
#include <ga.h>
#include <macdecls.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 5, POINTS = 10000, LONGEST = 1 << 16, OWNED = 1 << 20 };
/* From SYNC on, both ranks call. */
typedef enum { GET, PUT, ADD, GATHER, SCATTER_ADD, INCREMENT, SYNC, SUM, CREATE } verb;

typedef struct {
    const char *name;
    verb verb;
    int dimensions, extents[4];
} job;

static const job jobs[] = {
    {"get 8x8", GET, 2, {8, 8}},
    {"get 64x64", GET, 2, {64, 64}},
    {"get 512x4", GET, 2, {512, 4}},
    {"put 8x8", PUT, 2, {8, 8}},
    {"put 64x64", PUT, 2, {64, 64}},
    {"put 512x4", PUT, 2, {512, 4}},
    {"accumulate 8x8", ADD, 2, {8, 8}},
    {"accumulate 64x64", ADD, 2, {64, 64}},
    {"accumulate 512x4", ADD, 2, {512, 4}},
    {"accumulate 8x8x8x8, scaled", ADD, 4, {8, 8, 8, 8}},
    {"gather 10,000", GATHER, 2, {1, POINTS}},
    {"scatter-accumulate 10,000", SCATTER_ADD, 2, {1, POINTS}},
    {"read and increment", INCREMENT, 2, {1, 1}},
    {"sync", SYNC, 2, {1, 1}},
    {"global sum of 1", SUM, 2, {1, 1}},
    {"global sum of 65,536", SUM, 2, {1, LONGEST}},
    {"create, zero and destroy 256x256", CREATE, 2, {256, 256}},
};

/* One job's state. Every element starts as 1. */
static int array, low[4], high[4], elements, points[POINTS][2];
static double values[LONGEST], scale;
static long calls, last_drawn;

static void call(const job *job) {
    int *pitches = (int *)job->extents + 1;
    switch (job->verb) {
    case GET: NGA_Get(array, low, high, values, pitches); break;
    case PUT: NGA_Put(array, low, high, values, pitches); break;
    case ADD: NGA_Acc(array, low, high, values, pitches, &scale); break;
    case GATHER: NGA_Gather_flat(array, values, *points, elements); break;
    case SCATTER_ADD: NGA_Scatter_acc_flat(array, values, *points, elements, &scale); break;
    case INCREMENT: last_drawn = NGA_Read_inc(array, low, 1); break;
    case SYNC: GA_Sync(); break;
    case SUM: GA_Dgop(values, elements, "+"); break;
    case CREATE: {
        int brief = NGA_Create(C_DBL, 2, (int *)job->extents, "brief", NULL);
        GA_Zero(brief);
        GA_Destroy(brief);
    }
    }
    calls++;
}

static double time_batch(const job *job, long count) {
    double began = MPI_Wtime(), seconds;
    if (job->verb < SYNC) GA_Init_fence();
    for (long i = 0; i < count; i++) call(job);
    if (job->verb < SYNC) GA_Fence();
    seconds = MPI_Wtime() - began;
    if (job->verb >= SYNC) MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return seconds;
}

static void prepare(const job *job) {
    int side = job->dimensions == 2 ? 1024 : 32, type = job->verb == INCREMENT ? C_LONG : C_DBL;
    int sizes[] = {2 * side, side, side, side}, blocks[] = {2, 1, 1, 1}, starts[] = {0, side, 0, 0, 0};
    array = NGA_Create_irreg(type, job->dimensions, sizes, "timed", blocks, starts);
    GA_Fill(array, type == C_LONG ? (void *)&(long){1} : (void *)&(double){1});
    elements = 1, calls = 0, scale = job->dimensions == 4 ? 0.5 : 1;
    for (int axis = 0; axis < job->dimensions; axis++) {
        low[axis] = (axis == 0 ? side : 0) + 5;
        high[axis] = low[axis] + job->extents[axis] - 1;
        elements *= job->extents[axis];
    }
    for (int i = 0; i < POINTS; i++) points[i][0] = side + rand() % side, points[i][1] = rand() % side;
    for (int i = 0; i < elements; i++) values[i] = job->verb == SUM ? 0 : 2;
}

/* Collective. Rank 0's answer counts. */
static int is_right(const job *job) {
    if (job->verb == INCREMENT) return last_drawn == calls;
    int ones = GA_Duplicate(array, "ones");
    GA_Fill(ones, &(double){1});
    double gained = GA_Ddot(array, ones) - 2 * OWNED, held = 0;
    GA_Destroy(ones);
    for (int i = 0; i < elements; i++) held += values[i];
    switch (job->verb) {
    case GET: case GATHER: return held == elements && gained == 0;
    case PUT: return gained == elements;
    case ADD: case SCATTER_ADD: return gained == scale * held * calls;
    default: return gained == 0;
    }
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    GA_Initialize();
    if (GA_Nnodes() != 2 || !MA_init(C_DBL, OWNED, OWNED)) GA_Error("this needs two ranks", 1);
    double least_seconds = count > 1 ? atof(arguments[1]) : 0.01;
    for (const job *job = jobs; job < jobs + sizeof jobs / sizeof jobs[0]; job++) {
        prepare(job);
        long size = 1;
        double quickest = 1e9;
        if (GA_Nodeid() == 0 || job->verb >= SYNC) {
            time_batch(job, 1);
            while (time_batch(job, size) < least_seconds) size *= 2;
            for (int batch = 0; batch < BATCHES; batch++) {
                double seconds = time_batch(job, size);
                if (seconds < quickest) quickest = seconds;
            }
        }
        GA_Sync();
        if (!is_right(job) && GA_Nodeid() == 0) GA_Error("a call moved wrong values", job - jobs);
        if (GA_Nodeid() == 0) printf("%s\t%.3f\n", job->name, 1e6 * quickest / size);
        GA_Destroy(array);
    }
    GA_Terminate();
    MPI_Finalize();
    return 0;
}
