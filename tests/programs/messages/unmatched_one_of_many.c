/* Rank 0 awaits all the others in one call. Only rank 3 does not send, so the other requests are complete. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int values[4];
  MPI_Request requests[4];
  MPI_Status statuses[4];
  if (rank == 0) {
    for (int i = 0; i < 4; i++)
      MPI_Irecv(&values[i], 1, MPI_INT, 1 + i, 91 + i, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitall(4, requests, statuses); /* here: stuck */
  } else if (rank != 3) {
    MPI_Send(&rank, 1, MPI_INT, 0, 90 + rank, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
