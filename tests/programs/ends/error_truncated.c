/* Rank 2 receives a message into too small a buffer. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int values[12] = {0};
  if (rank == 1) MPI_Send(values, 12, MPI_INT, 2, 7, MPI_COMM_WORLD);
  if (rank == 2) MPI_Recv(values, 10, MPI_INT, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: cause */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
