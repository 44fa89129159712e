// The oldest declarations of the interface. A header that changes one of them fails to compile this.
#include <sateen.h>

const char *sateen_last_error(void);
int sateen_init(sateen_team **world);
int sateen_finalize(sateen_team *world);
int sateen_team_rank(const sateen_team *team);
int sateen_team_size(const sateen_team *team);
int sateen_barrier(sateen_team *team);
int sateen_type_contiguous(size_t count, sateen_primitive primitive, sateen_type **out);
int sateen_type_vector(size_t count, size_t block, int64_t stride, sateen_primitive primitive,
                       sateen_type **out);
int sateen_type_indexed(size_t count, const size_t *blocks, const int64_t *displacements,
                        sateen_primitive primitive, sateen_type **out);
int sateen_type_indexed_block(size_t count, size_t block, const int64_t *displacements,
                              sateen_primitive primitive, sateen_type **out);
int sateen_type_subarray(size_t dims, const size_t *sizes, const size_t *subsizes,
                         const size_t *starts, sateen_primitive primitive, sateen_type **out);
void sateen_type_free(sateen_type *type);
int sateen_pack(const void *source, const sateen_type *type, void *packed, size_t packed_bytes);
int sateen_unpack(const void *packed, size_t packed_bytes, void *target, const sateen_type *type);
int sateen_window_allocate(sateen_team *team, size_t bytes, uint64_t flags, void **base,
                           sateen_window **out);
int sateen_window_free(sateen_window *window);
int sateen_put(sateen_window *window, const void *origin, const sateen_type *origin_type,
               int rank, size_t offset, const sateen_type *target_type);
int sateen_get(sateen_window *window, void *origin, const sateen_type *origin_type,
               int rank, size_t offset, const sateen_type *target_type);
int sateen_accumulate(sateen_window *window, const void *origin, const sateen_type *origin_type,
                      int rank, size_t offset, const sateen_type *target_type, sateen_op op);
int sateen_fetch_op(sateen_window *window, const void *operand, void *previous,
                    sateen_primitive primitive, int rank, size_t offset, sateen_op op);
int sateen_flush(sateen_window *window, int rank);
int sateen_forest_create(sateen_team *team, size_t root_count, size_t leaf_count,
                         const int64_t *leaf_index, const sateen_root *roots, sateen_forest **out);
int sateen_forest_broadcast(sateen_forest *forest, sateen_primitive primitive, size_t width,
                            const void *root_data, void *leaf_data, sateen_op op);
int sateen_forest_reduce(sateen_forest *forest, sateen_primitive primitive, size_t width,
                         const void *leaf_data, void *root_data, sateen_op op);
int sateen_forest_free(sateen_forest *forest);
