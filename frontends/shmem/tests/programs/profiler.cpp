// Overloads, a tool that counts calls, and output that is still buffered at the end.
#include <pshmem.h>

#include <iostream>

static int puts_seen;

extern "C" void shmem_double_put(double *dest, const double *source, size_t count, int pe) {
    puts_seen++;
    pshmem_double_put(dest, source, count, pe);
}

int main() {
    static double x, sum;
    static long flag;
    const double one = 1;
    shmem_init();
    const int next = (shmem_my_pe() + 1) % shmem_n_pes();
    shmem_put(&x, &one, 1, next), shmem_fence(), shmem_atomic_inc(SHMEM_CTX_DEFAULT, &flag, next);
    shmem_wait_until(&flag, SHMEM_CMP_EQ, 1), shmem_sync(SHMEM_TEAM_WORLD), shmem_sum_reduce(SHMEM_TEAM_WORLD, &sum, &x, 1);
    if (shmem_my_pe() == 0 && puts_seen == 1 && sum == shmem_n_pes()) {
        std::ios::sync_with_stdio(false);
        std::cout << "passed\n";
        shmem_global_exit(0);
    }
    shmem_finalize();
}
