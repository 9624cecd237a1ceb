/* Rank 2 skips a small broadcast, which holds nobody up. It is stuck only later, and at another line. */
#include "scenario.h"

int main(void) {
  const int rank = start();
  int step = 0, total = 0;
  MPI_Comm control = named_copy(MPI_COMM_WORLD, "control");
  if (rank != 2) MPI_Bcast(&step, 1, MPI_INT, 0, control); /* here: skipped */
  for (int i = 0; i < 3; i++) MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Barrier(control); /* here: cause */
  return MPI_Finalize();
}
