/* All ranks do the same steps for twelve seconds. The first argument says how they communicate, and the
 * second which rank is ten times as slow, if any. */
#include <string.h>

#include "../scenario.h"

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const int rank = start();
  const int has_pause = strcmp(argv[1], "reduce") == 0 || strcmp(argv[1], "ring") == 0;
  const int next = neighbour(1), last = neighbour(-1);
  MPI_Comm world = MPI_COMM_WORLD;
  const double end = now() + 12;
  for (int more = 1, halo = 0; more;) {
    if (has_pause) usleep(rank == atoi(argv[2]) ? 100000 : 10000);
    if (strcmp(argv[1], "compute") == 0) compute(0.01);
    for (int i = 0; (strcmp(argv[1], "ring") == 0 || strcmp(argv[1], "busy") == 0) && i < 10; i++) {
      if (has_pause) usleep(rank == atoi(argv[2]) ? 100000 : 10000);
      MPI_Sendrecv_replace(&halo, 1, MPI_INT, next, 0, last, 0, world, MPI_STATUS_IGNORE); /* here: ring */
    }
    more = now() < end;
    MPI_Allreduce(MPI_IN_PLACE, &more, 1, MPI_INT, MPI_MIN, world); /* here: reduce */
  }
  MPI_Finalize();
  return 0;
}
