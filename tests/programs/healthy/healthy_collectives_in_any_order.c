/* Nonblocking collectives on two communicators may start in either order, and types need only add up. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Comm comms[] = {named_copy(MPI_COMM_WORLD, "first"), named_copy(MPI_COMM_WORLD, "second")};
  MPI_Request requests[2];
  MPI_Status statuses[2];
  int pair[2] = {0};
  if (rank == 1)
    MPI_Bcast(pair, 1, MPI_2INT, 0, MPI_COMM_WORLD);
  else
    MPI_Bcast(pair, 2, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Ibarrier(comms[rank % 2], &requests[0]);
  if (rank == 1) idle(LONG_WAIT_S);
  MPI_Ibarrier(comms[1 - rank % 2], &requests[1]);
  MPI_Waitall(2, requests, statuses);
  return MPI_Finalize();
}
