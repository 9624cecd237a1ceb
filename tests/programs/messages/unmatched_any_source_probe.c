/* Rank 2 sends its array with tag 81, where rank 0 probes for one of any size with tag 80. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  const int values[8] = {0};
  if (rank == 2) MPI_Send(values, 8, MPI_INT, 0, 81, MPI_COMM_WORLD);
  if (rank == 0) MPI_Probe(MPI_ANY_SOURCE, 80, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
  return MPI_Finalize();
}
