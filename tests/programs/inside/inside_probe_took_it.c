/* A wildcard probe of rank 1, meant for rank 0's message, finds the one from rank 2. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0;
  if (rank == 2) MPI_Send(&rank, 1, MPI_INT, 1, 14, MPI_COMM_WORLD);
  if (rank == 1) {
    for (int found = 0; !found;)
      MPI_Iprobe(MPI_ANY_SOURCE, 14, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE); /* here: cause */
    MPI_Recv(&value, 1, MPI_INT, 2, 14, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 14, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 2, 14, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
  return MPI_Finalize();
}
