/* Each of two ranks has a receive from the other pending. Rank 1 tests its own as it computes, and then
 * sends. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0, done = 0;
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
  if (rank == 1) {
    for (const double end = now() + LONG_WAIT_S; now() < end; compute(0.0001))
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
