// The least that a CPU must do for each small call. They are in a shared library, as Sateen is.
#include <stdint.h>

void bare_store(int64_t *target, const int64_t *source);
void bare_fence(void);
int64_t bare_fetch_add(int64_t *target, int64_t operand);
