// Links Open MPI. Given an argument, it starts MPI and prints the size of its job.

#include <mpi.h>
#include <stdio.h>

int main(int count, char **arguments) {
    if (count < 2) return 0;
    int size = 0;
    MPI_Init(&count, &arguments);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("%d\n", size);
    return MPI_Finalize();
}
