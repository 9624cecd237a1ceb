/* Rank 0 waits in a persistent collective, which is new in MPI 4, for a slow rank. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int total = 0;
  MPI_Request request;
  MPI_Allreduce_init(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  if (rank == 1) idle(LONG_WAIT_S);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
  return MPI_Finalize();
}
