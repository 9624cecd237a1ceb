/* Rank 0 cancels the receive that rank 2's synchronous send needs, and waits for another tag. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0;
  if (rank == 0) {
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 2, 61, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 2) MPI_Ssend(&rank, 1, MPI_INT, 0, 61, MPI_COMM_WORLD);                    /* here: cause */
  if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 2, 62, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
  return MPI_Finalize();
}
