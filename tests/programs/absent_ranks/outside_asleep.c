/* Rank 3 waits for a file that never comes. Rank 1 waits for it, and the others for rank 1. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 3) {
    while (access("input.ready", F_OK) != 0) sleep(100); /* here: cause */
    MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  }
  if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 3, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Bcast(&value, 1, MPI_INT, 1, MPI_COMM_WORLD);
  return MPI_Finalize();
}
