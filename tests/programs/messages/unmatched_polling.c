/* Rank 1 polls for two messages, of which rank 2 never sends its own. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int values[2], indices[2], count = 0;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 45, MPI_COMM_WORLD);
  if (rank == 1) {
    for (int i = 0; i < 2; i++)
      MPI_Irecv(&values[i], 1, MPI_INT, 2 * i, 45, MPI_COMM_WORLD, &requests[i]);        /* here: posted */
    while (count != MPI_UNDEFINED) MPI_Testsome(2, requests, &count, indices, statuses); /* here: stuck */
  }
  return MPI_Finalize();
}
