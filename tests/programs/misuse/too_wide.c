/* Rank 0 sends doubles, which do not fit into as many floats. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  double values[4] = {0};
  if (rank == 0) MPI_Send(values, 4, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD); /* here: sent */
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 1) MPI_Irecv(values, 4, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, &request); /* here: cause */
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
