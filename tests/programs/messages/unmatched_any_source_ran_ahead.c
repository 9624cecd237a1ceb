/* Rank 2 skips its result. Rank 1 has sent its own, and also the message of the next step. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0;
  if (rank == 1 || rank == 3) MPI_Send(&rank, 1, MPI_INT, 0, 80, MPI_COMM_WORLD);
  if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 81, MPI_COMM_WORLD);
  for (int results = 1; rank == 0 && results < size_of(MPI_COMM_WORLD); results++)
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 80, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
  if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 81, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
