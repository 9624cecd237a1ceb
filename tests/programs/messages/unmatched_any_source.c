/* The manager, rank 3, counts itself among the workers, and so awaits one result too many. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0;
  if (rank != 3) MPI_Send(&rank, 1, MPI_INT, 3, 80, MPI_COMM_WORLD);
  for (int results = 0; rank == 3 && results < size_of(MPI_COMM_WORLD); results++)
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 80, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
  return MPI_Finalize();
}
