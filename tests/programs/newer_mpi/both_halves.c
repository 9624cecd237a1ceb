/* Rank 0's exchange receives its message, but rank 1 never takes the large one that it sends. */
#include "../scenario.h"

int main(void) {
  static char sent[PAST_EAGER];
  const int rank = start();
  int value = 0;
  MPI_Request request;
  MPI_Isendrecv(&rank, 1, MPI_INT, 1 - rank, 1, &value, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank == 0) {
    MPI_Isendrecv_c(sent, PAST_EAGER, MPI_CHAR, 1, 2, &value, 1, MPI_INT, 1, 3, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* here: cause */
  } else {
    MPI_Send(&value, 1, MPI_INT, 0, 3, MPI_COMM_WORLD);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
