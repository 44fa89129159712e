#include "floors.h"

void bare_store(int64_t *target, const int64_t *source) { *target = *source; }

void bare_fence(void) {
#ifdef __x86_64__
    // Compilers give mfence, or a locked instruction on the return address. Both are slower.
    __asm__ volatile("lock orl $0, -64(%%rsp)" ::: "memory", "cc");
#else
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

int64_t bare_fetch_add(int64_t *target, int64_t operand) {
    return __atomic_fetch_add(target, operand, __ATOMIC_SEQ_CST);
}
