/* Rank 0 sends on one communicator what rank 2 probes for on another. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Comm halo = named_copy(MPI_COMM_WORLD, "halo"), output = named_copy(MPI_COMM_WORLD, "output");
  if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 2, 33, output); /* here: cause */
  if (rank == 2) MPI_Probe(0, 33, halo, MPI_STATUS_IGNORE);  /* here: stuck */
  return MPI_Finalize();
}
