/* A ring in which every rank sends first, each in another way. */
#include "../scenario.h"

int main(void) {
  static char block[PAST_EAGER];
  const int rank = start(), next = neighbour(1);
  MPI_Request request;
  if (rank == 0) {
    MPI_Ssend(block, 1, MPI_CHAR, next, 3, MPI_COMM_WORLD); /* here: cause */
  } else {
    if (rank == 1) MPI_Issend(block, 1, MPI_CHAR, next, 3, MPI_COMM_WORLD, &request);
    if (rank == 2) MPI_Isend(block, PAST_EAGER, MPI_CHAR, next, 3, MPI_COMM_WORLD, &request);
    if (rank == 3) {
      MPI_Ssend_init(block, 1, MPI_CHAR, next, 3, MPI_COMM_WORLD, &request);
      MPI_Start(&request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* here: stuck */
  }
  MPI_Recv(block, PAST_EAGER, MPI_CHAR, neighbour(-1), 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
