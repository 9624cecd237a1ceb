/* Rank 1 never completes its requests, until the library has no more. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0;
  for (int step = 0; step < 600000; step++) {
    MPI_Request request;
    if (rank == 1) MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request); /* here: cause */
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
