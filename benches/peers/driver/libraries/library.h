// What the workloads ask of a library. It leaves out what it does not offer.
#ifndef LIBRARY_H
#define LIBRARY_H

#include "../driver.h"

// The rank whose window all operations reach.
enum { TARGET = 1 };
enum { THREADS = 2 };

typedef struct {
    double state[6];
} particle;

typedef struct {
    void *(*type_create)(const layout *);
    void (*type_free)(void *type);
    void (*pack)(const void *source, void *type, void *packed, size_t bytes);
    void (*unpack)(const void *packed, size_t bytes, void *target, void *type);

    // Collective. One window is open at a time, with a context for each thread if there are several.
    void *(*window_open)(size_t bytes, int threads);
    void (*window_close)(void);
    // Reconciles this rank's loads and stores with its window.
    void (*window_sync)(void);

    // These are complete at the target when they return.
    void (*put)(const void *origin, void *origin_type, void *target_type);
    void (*get)(void *origin, void *origin_type, void *target_type);
    void (*add)(const void *origin, void *origin_type, void *target_type);
    int64_t (*fetch_add)(int64_t value);

    // These are complete after the thread's flush. The offset counts bytes.
    void (*start_put)(int thread, const void *origin, void *origin_type, size_t offset, void *target_type);
    void (*start_add)(int thread, const void *origin, void *origin_type, size_t offset, void *target_type);
    void (*flush)(int thread);

    // Collective. Each point has `width` doubles.
    void (*forest_open)(size_t roots, size_t leaves, const int *owners, const size_t *indices, size_t width);
    void (*forest_close)(void);
    void (*broadcast)(const double *roots, double *leaves);
    void (*reduce)(const double *leaves, double *roots);
    // The same as a start and a wait.
    void (*split_broadcast)(const double *roots, double *leaves);
    void (*split_reduce)(const double *leaves, double *roots);

    // Collective.
    void (*team_broadcast)(double *data, size_t count, int root);
    void (*sum)(double *data, size_t count);
    void (*all_gather)(const double *mine, size_t count, double *all);
    // `received` has room for twice `count`, and is from malloc. Returns how many have come.
    size_t (*move_particles)(const particle *, size_t count, const int *owners, particle *received);
} library_calls;

extern const library_calls library;

#endif
