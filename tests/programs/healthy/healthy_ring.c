/* Passes messages round a ring and reduces. It runs for a long wait, or with an argument until that file
 * exists. */
#include "../scenario.h"

int main(int argc, char** argv) {
  const int rank = start();
  MPI_Barrier(MPI_COMM_WORLD);
  printf("pid %d\n", getpid());
  fflush(stdout);
  const double end = now() + LONG_WAIT_S;
  for (int done = 0, token = rank; !done;) {
    MPI_Sendrecv_replace(&token, 1, MPI_INT, neighbour(1), 0, neighbour(-1), 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    done = argc > 1 ? access(argv[1], F_OK) == 0 : now() > end;
    MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
