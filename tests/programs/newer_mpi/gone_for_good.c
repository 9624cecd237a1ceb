/* Rank 1 skips a reduction, where MPI_Finalize waits for nobody. */
#include "../scenario.h"

int main(void) {
  int rank = start(), sum = 0;
  if (rank != 1) MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return MPI_Finalize(); /* here: cause */
}
