/* Ranks 0 and 1 seem to wait for each other, and so do ranks 2 and 3. Rank 4 will release both pairs. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Request requests[2];
  int index = 0;
  if (rank == 4) {
    idle(LONG_WAIT_S);
    for (int peer = 0; peer < 4; peer += 2) MPI_Send(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD);
  } else if (rank == 0) {
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(NULL, 0, MPI_INT, 1, 0, NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (rank == 2) {
    for (int i = 0; i < 2; i++) MPI_Irecv(NULL, 0, MPI_INT, 3 + i, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_INT, 3, 0, MPI_COMM_WORLD);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_INT, rank - 1, 0, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
