// Times small calls from rank 0 to rank 1 of one host, each in turn with its floor, and prints a
// Markdown table. Every row checks its result. The arguments choose rows by a part of their names.
#define _POSIX_C_SOURCE 200809L
#include "floors.h"

#include <sateen.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FAIL(...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), exit(1))
#define CHECK(call) ((call) ? FAIL("%s: %s", #call, sateen_last_error()) : (void)0)
#define LOOP(name, ...) \
    static void name(long calls) { while (calls--) { __VA_ARGS__; } }

enum { SAMPLES = 101, CALLS = 20000, LINE = 8, SIDE = 4, PITCH = 8, WORDS = SIDE * PITCH, VALUE = 3 };

static sateen_window *window;
static sateen_type *word, *predefined, *line, *tile, *flat_tile;
// Half a page from `far`, so that no load is mistaken for one of an address just stored to.
static int64_t *near, *far, fetched;
static const size_t one[] = {1}, rows[] = {SIDE};
static const int64_t dense[] = {8 * SIDE}, pitched[] = {8 * PITCH};

#define PUT(from, to) CHECK(sateen_put(window, near, from, 1, 0, to))
#define FLUSH CHECK(sateen_flush(window, 1))
#define STRIDED(block, counts) window, near, dense, 1, 0, pitched, 1, block, counts, SATEEN_I64

LOOP(store, bare_store(far, near))
LOOP(load, bare_store(near, far))
LOOP(fence, bare_fence())
LOOP(store_and_fence, bare_store(far, near), bare_fence())
LOOP(locked_add, fetched = bare_fetch_add(far, *near))
LOOP(locked_add_and_fence, bare_fetch_add(far, *near), bare_fence())

LOOP(put, PUT(word, word))
LOOP(put_and_flush, PUT(word, word), FLUSH)
LOOP(put_predefined, PUT(predefined, predefined))
LOOP(start_put, CHECK(sateen_start_put(window, near, word, 1, 0, word, NULL)))
LOOP(get, CHECK(sateen_get(window, near, word, 1, 0, word)))
LOOP(add, CHECK(sateen_accumulate(window, near, word, 1, 0, word, SATEEN_SUM)))
LOOP(add_and_flush, CHECK(sateen_accumulate(window, near, word, 1, 0, word, SATEEN_SUM)), FLUSH)
LOOP(fetch_add, CHECK(sateen_fetch_op(window, near, &fetched, SATEEN_I64, 1, 0, SATEEN_SUM)))
LOOP(flush, FLUSH)
LOOP(flush_all, CHECK(sateen_flush_all(window)))
LOOP(order, CHECK(sateen_fence(window)))
LOOP(put_strided, CHECK(sateen_put_strided(STRIDED(1, one))))
LOOP(get_strided, CHECK(sateen_get_strided(STRIDED(1, one))))
LOOP(add_strided, CHECK(sateen_accumulate_strided(STRIDED(1, one), SATEEN_SUM, NULL)))
LOOP(local_copy, CHECK(sateen_local_copy(near, word, far, word)))
LOOP(put_line, PUT(line, line))
LOOP(put_tile, PUT(flat_tile, tile))
LOOP(put_strided_tile, CHECK(sateen_put_strided(STRIDED(SIDE, rows))))

typedef struct {
    const char *name;
    void (*call)(long);
    enum { PUTS, GETS, ADDS } effect;
    // How many words it changes.
    int words;
    // The longer transfers have none.
    const char *floor_name;
    void (*floor)(long);
} row;

static const row ROWS[] = {
    {"`put`", put, PUTS, 1, "A store", store},
    {"`put` and `flush`", put_and_flush, PUTS, 1, "A store and a fence", store_and_fence},
    {"`put` with `sateen_type_of`", put_predefined, PUTS, 1, "A store", store},
    {"`start_put`", start_put, PUTS, 1, "A store", store},
    {"`get`", get, GETS, 1, "A load", load},
    {"`accumulate`", add, ADDS, 1, "A locked add", locked_add},
    {"`accumulate` and `flush`", add_and_flush, ADDS, 1, "A locked add and a fence", locked_add_and_fence},
    {"`fetch_op`", fetch_add, ADDS, 1, "A locked add", locked_add},
    {"`flush`", flush, PUTS, 0, "A fence", fence},
    {"`flush_all`", flush_all, PUTS, 0, "A fence", fence},
    {"`fence`", order, PUTS, 0, "A fence", fence},
    {"`put_strided`", put_strided, PUTS, 1, "A store", store},
    {"`get_strided`", get_strided, GETS, 1, "A load", load},
    {"`accumulate_strided`", add_strided, ADDS, 1, "A locked add", locked_add},
    {"`local_copy`", local_copy, PUTS, 1, "A store", store},
    {"`put` of 8 words", put_line, PUTS, LINE, NULL, NULL},
    {"`put` of a 4 × 4 tile", put_tile, PUTS, SIDE * SIDE, NULL, NULL},
    {"`put_strided` of a 4 × 4 tile", put_strided_tile, PUTS, SIDE * SIDE, NULL, NULL},
};

static void verify(const row *row) {
    int64_t *from = row->effect == GETS ? far : near, *to = row->effect == GETS ? near : far;
    for (int i = 0; i < WORDS; i++) from[i] = VALUE, to[i] = 0;
    row->call(2);
    int changed = 0;
    for (int i = 0; i < WORDS; i++) {
        if (to[i] && to[i] != (row->effect == ADDS ? 2 * VALUE : VALUE)) FAIL("%s gives a wrong word", row->name);
        changed += to[i] != 0;
    }
    if (changed != row->words) FAIL("%s changes %d words, not %d", row->name, changed, row->words);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static double sample(void (*loop)(long)) {
    double start = now();
    loop(CALLS);
    return (now() - start) / CALLS;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *samples) {
    qsort(samples, SAMPLES, sizeof *samples, ascending);
    return samples[SAMPLES / 2];
}

static bool is_chosen(const row *row, char **parts) {
    for (char **part = parts; *part; part++)
        if (strstr(row->name, *part)) return true;
    return !*parts;
}

// The rows take turns too, so that a slow spell of the machine falls on all alike.
static void measure(char **parts) {
    enum { COUNT = sizeof ROWS / sizeof *ROWS };
    static double calls[COUNT][SAMPLES], floors[COUNT][SAMPLES];
    for (int turn = 0; turn < SAMPLES; turn++)
        for (int i = 0; i < COUNT; i++) {
            verify(&ROWS[i]);
            if (!is_chosen(&ROWS[i], parts)) continue;
            calls[i][turn] = sample(ROWS[i].call);
            if (ROWS[i].floor) floors[i][turn] = sample(ROWS[i].floor);
        }
    puts("| Call | ns | Floor | ns |\n|---|--:|---|--:|");
    for (int i = 0; i < COUNT; i++) {
        if (!is_chosen(&ROWS[i], parts)) continue;
        printf("| %s | %.1f |", ROWS[i].name, median(calls[i]));
        if (ROWS[i].floor) printf(" %s | %.1f |\n", ROWS[i].floor_name, median(floors[i]));
        else puts(" | |");
    }
}

int main(int argc, char **argv) {
    (void)argc;
    sateen_team *world;
    void *own, *other;
    CHECK(sateen_init(&world));
    CHECK(sateen_window_allocate(world, 4096, 0, &own, &window));
    CHECK(sateen_window_direct_pointer(window, 1, &other));
    if (!other) FAIL("rank 1 is not mapped here; run two ranks on one host, with shared memory");
    near = (int64_t *)own + 256, far = other;
    predefined = sateen_type_of(1, SATEEN_I64);
    CHECK(sateen_type_contiguous(1, SATEEN_I64, &word));
    CHECK(sateen_type_contiguous(LINE, SATEEN_I64, &line));
    CHECK(sateen_type_contiguous(SIDE * SIDE, SATEEN_I64, &flat_tile));
    CHECK(sateen_type_vector(SIDE, SIDE, PITCH, SATEEN_I64, &tile));
    if (sateen_team_rank(world) == 0) measure(argv + 1);
    sateen_type_free(word), sateen_type_free(line), sateen_type_free(flat_tile), sateen_type_free(tile);
    CHECK(sateen_window_free(window));
    CHECK(sateen_finalize(world));
    return 0;
}
