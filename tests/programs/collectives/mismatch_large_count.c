/* Ranks 0 and 1 reduce through the two forms of one call, which match. Rank 2 enters a barrier. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int total = 0;
  for (int step = 0; step < 3; step++) {
    if (rank == 0)
      MPI_Allreduce_c(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    else if (rank == 1 || step < 2)
      MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    else
      MPI_Barrier(MPI_COMM_WORLD); /* here: cause */
  }
  return MPI_Finalize();
}
