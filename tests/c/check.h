// What the C tests check with. A failed check names its line and ends the rank.
#ifndef CHECK_H
#define CHECK_H

#include <sateen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SIZES(...) ((const size_t[]){__VA_ARGS__})
#define STEPS(...) ((const int64_t[]){__VA_ARGS__})
#define INTS(...) ((const int32_t[]){__VA_ARGS__})

static inline void require(int holds, const char *what, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, what, sateen_last_error());
    exit(1);
}

#define CHECK(condition) require(!!(condition), #condition, __FILE__, __LINE__)
#define OK(call) require((call) == SATEEN_SUCCESS, #call, __FILE__, __LINE__)
// The call gives SATEEN_ERROR_<kind>, and its message holds `text`.
#define FAILS(call, kind, text)                                                  \
    require((call) == SATEEN_ERROR_##kind && strstr(sateen_last_error(), text),  \
            #call " gives " #kind, __FILE__, __LINE__)
// The call refuses its null argument by name.
#define NULL_REFUSED(call, name) FAILS(call, ARGUMENT, "`" name "` is a null pointer")
// The int32_t values at `data` start with these.
#define HOLDS(data, ...)                                                                   \
    require(!memcmp(data, INTS(__VA_ARGS__), sizeof(INTS(__VA_ARGS__))),                   \
            #data " holds " #__VA_ARGS__, __FILE__, __LINE__)

static inline sateen_type *row(size_t count, sateen_primitive primitive) {
    sateen_type *type;
    OK(sateen_type_contiguous(count, primitive, &type));
    return type;
}

static inline sateen_type *vector(size_t count, size_t block, int64_t stride) {
    sateen_type *type;
    OK(sateen_type_vector(count, block, stride, SATEEN_I32, &type));
    return type;
}

static inline sateen_type *scattered(size_t count, size_t block, const int64_t *displacements) {
    sateen_type *type;
    OK(sateen_type_indexed_block(count, block, displacements, SATEEN_I32, &type));
    return type;
}

// Frees each of the types.
#define FREE(...)                                                         \
    do {                                                                  \
        sateen_type *types_[] = {__VA_ARGS__};                            \
        for (size_t i_ = 0; i_ < COUNT(types_); i_++) sateen_type_free(types_[i_]); \
    } while (0)

#endif
