// Gives Rust the header's own decoder of datatypes.
#include "sateen_mpi.h"

const int64_t *sateen_describe_for_rust(MPI_Datatype datatype, size_t *words, void **room) {
    sateen_mpi_words list = {NULL, 0, 0, 0};
    const int64_t *description = sateen_mpi_description(datatype, &list, words);
    *room = list.words;
    return description;
}
