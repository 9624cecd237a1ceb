/* Rank 1 does not start its persistent send in the third step. Waiting for an inactive request succeeds. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0;
  MPI_Request request;
  if (rank == 1) MPI_Send_init(&value, 1, MPI_INT, 2, 51, MPI_COMM_WORLD, &request);
  if (rank == 2) MPI_Recv_init(&value, 1, MPI_INT, 1, 51, MPI_COMM_WORLD, &request); /* here: posted */
  for (int step = 0; step < 3 && rank > 0; step++) {
    if (rank == 2 || step < 2) MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* here: stuck */
  }
  return MPI_Finalize();
}
