/* Rank 2 follows a matched probe with a plain receive, which can no longer see the message. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0;
  MPI_Message message;
  if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 2, 26, MPI_COMM_WORLD);
  if (rank == 2) {
    MPI_Mprobe(1, 26, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);         /* here: cause */
    MPI_Recv(&value, 1, MPI_INT, 1, 26, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
  }
  return MPI_Finalize();
}
