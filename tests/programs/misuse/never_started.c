/* Rank 0 waits for its persistent send without starting it. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0;
  MPI_Request request;
  if (rank == 0) {
    MPI_Send_init(&value, 1, MPI_INT, 1, 4, MPI_COMM_WORLD, &request); /* here: made */
    MPI_Wait(&request, MPI_STATUS_IGNORE);                             /* here: cause */
    MPI_Request_free(&request);
  } else {
    MPI_Recv(&value, 1, MPI_INT, 0, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
