// Reads Fortran's array descriptors.
#include <string.h>

#include "glue.h"

sateen_primitive primitive_of(const Array *array) {
    switch (array->type) {
    case CFI_type_int8_t: return SATEEN_I8;
    case CFI_type_int16_t: return SATEEN_I16;
    case CFI_type_int32_t: return SATEEN_I32;
    case CFI_type_int64_t: return SATEEN_I64;
    case CFI_type_float: return SATEEN_F32;
    case CFI_type_double: return SATEEN_F64;
    case CFI_type_float_Complex: return SATEEN_C32;
    case CFI_type_double_Complex: return SATEEN_C64;
    default: return SATEEN_U8;
    }
}

sateen_primitive number_of(const Array *array, const char *name) {
    if (primitive_of(array) != SATEEN_U8) return primitive_of(array);
    refuse("`%s` must be an integer, real or complex of up to 64 bits a part", name);
    return 0;
}

size_t count_of(const Array *array, const char *name) {
    size_t count = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        const CFI_index_t extent = array->dim[axis].extent;
        // gfortran describes both alike.
        if (extent == -1 && axis == array->rank - 1 && count)
            refuse("`%s` has an assumed size, or is an empty section such as a(4:2); pass a(:n), or a(4:3)", name);
        count *= extent < 0 ? 0 : (size_t)extent;
    }
    return count;
}

bool is_contiguous(const Array *array) {
    CFI_index_t step = (CFI_index_t)array->elem_len;
    bool in_a_row = true;
    for (const CFI_dim_t *axis = array->dim; axis < array->dim + array->rank; step *= axis++->extent) {
        if (axis->extent <= 0) return true;
        in_a_row = in_a_row && (axis->sm == step || axis->extent == 1);
    }
    return in_a_row;
}

sateen_type *type_of(const Array *array, sateen_primitive primitive, const char *name) {
    const size_t block = array->elem_len / sateen_primitive_size(primitive), count = count_of(array, name);
    if (is_contiguous(array)) return sateen_type_of(count * block, primitive);
    size_t counts[CFI_MAX_RANK];
    int64_t strides[CFI_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++) counts[axis] = (size_t)array->dim[axis].extent, strides[axis] = array->dim[axis].sm;
    sateen_type *type = NULL;
    if (sateen_type_strided_bytes((size_t)array->rank, block, counts, strides, primitive, &type)) refuse("%s", sateen_last_error());
    return type;
}

static char *element(const Array *array, size_t index) {
    char *at = array->base_addr;
    for (const CFI_dim_t *axis = array->dim; axis < array->dim + array->rank; index /= (size_t)axis++->extent)
        at += (CFI_index_t)(index % (size_t)axis->extent) * axis->sm;
    return at;
}

static bool holds_integers(const Integers *list, const char *name) {
    const int kind = list->type & CFI_type_mask;
    if ((kind == CFI_type_Integer || kind == CFI_type_Logical) && list->elem_len <= 8) return true;
    return !refuse("`%s` must be of an integer type", name);
}

static int64_t read_integer(const Integers *list, size_t index) {
    const void *at = element(list, index);
    switch (list->elem_len) {
    case 1: return *(const int8_t *)at;
    case 2: return *(const int16_t *)at;
    case 4: return *(const int32_t *)at;
    default: return *(const int64_t *)at;
    }
}

int64_t integer_of(const Integers *scalar, const char *name) {
    if (scalar->rank) return !refuse("`%s` must be a scalar", name);
    return holds_integers(scalar, name) ? read_integer(scalar, 0) : 0;
}

int64_t *integers_of(const Integers *list, size_t count, int64_t first, const char *name) {
    if (!list || !holds_integers(list, name)) return NULL;
    if (list->rank && count_of(list, name) != count) return refuse("`%s` has %zu values, but needs %zu", name, count_of(list, name), count), NULL;
    int64_t *values = calloc(count + 1, sizeof *values);
    if (!values) return refuse("there is no memory for a copy of `%s`", name), NULL;
    for (size_t i = 0; i < count; i++) {
        values[i] = read_integer(list, i);
        if (values[i] >= first) values[i] -= first;
        else refuse("`%s` has the value %lld, but counts from %lld", name, (long long)values[i], (long long)first);
    }
    return values;
}

void set_integers(Integers *list, size_t count, const int64_t *values, const char *name) {
    if (!list || !holds_integers(list, name)) return;
    if (count_of(list, name) != count) refuse("`%s` has room for %zu values, but needs %zu", name, count_of(list, name), count);
    for (size_t i = 0; i < count && list->elem_len < 8; i++)
        if (values[i] >> (8 * list->elem_len - 1) > 0) refuse("`%s` is of too small a kind for %lld", name, (long long)values[i]);
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a value's low bytes must come first");
    for (size_t i = 0; i < count && !is_refused(); i++) memcpy(element(list, i), &values[i], list->elem_len);
}

Row row_of(const Array *array, const char *name) {
    if (!array) return (Row){0};
    Row row = {array->base_addr, count_of(array, name) * array->elem_len, array, NULL};
    if (is_contiguous(array)) return row;
    row.scattered = type_of(array, SATEEN_U8, name);
    row.data = malloc(row.bytes);
    if (sateen_pack(array->base_addr, row.scattered, row.data, row.bytes)) refuse("there is no memory for a copy of `%s`", name);
    return row;
}

void release(Row row, bool changed) {
    if (!row.scattered) return;
    if (changed && !is_refused()) sateen_unpack(row.data, row.bytes, row.array->base_addr, row.scattered);
    sateen_type_free(row.scattered);
    free(row.data);
}
