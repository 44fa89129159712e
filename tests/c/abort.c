// The last rank ends the job with the status in its argument, while the others wait for it.
#include "check.h"

int main(int count, char **arguments) {
    sateen_team *world = NULL;
    CHECK(count == 2);
    if (sateen_init(&world) != SATEEN_SUCCESS) sateen_abort(NULL, 9);
    if (sateen_team_rank(world) == sateen_team_size(world) - 1) {
        printf("last words");
        sateen_abort(world, atoi(arguments[1]));
    }
    sateen_barrier(world);
    puts("survived");
    return 1;
}
