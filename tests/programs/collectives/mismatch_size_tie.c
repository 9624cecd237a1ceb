/* Of two ranks, the root broadcasts more than the other expects. */
#include "../scenario.h"

int main(void) {
  int header[30] = {0};
  const int rank = start();
  MPI_Bcast(header, rank == 1 ? 30 : 25, MPI_INT, 1, MPI_COMM_WORLD); /* here: cause */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
