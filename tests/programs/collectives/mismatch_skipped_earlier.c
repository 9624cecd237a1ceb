/* Rank 2 skips a gather. Its root, rank 0, is stuck alone, and rank 2 is in the same barrier as the others.
 */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int all[3];
  MPI_Comm control = named_copy(MPI_COMM_WORLD, "control");
  if (rank != 2) MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, 0, control);
  MPI_Barrier(control); /* here: cause */
  return MPI_Finalize();
}
