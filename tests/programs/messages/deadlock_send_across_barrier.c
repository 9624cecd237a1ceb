/* Rank 3 sends before a barrier what rank 1 receives after it. Ranks 0 and 2 only wait in the barrier. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0;
  if (rank == 3) MPI_Ssend(&value, 1, MPI_INT, 1, 12, MPI_COMM_WORLD); /* here: cause */
  MPI_Barrier(MPI_COMM_WORLD);                                         /* here: stuck */
  if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 3, 12, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
