/* Ranks 0 and 3 are both outside MPI, but the others wait only for rank 3. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Comm solvers;
  MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &solvers);
  while (rank == 0) sleep(100);
  while (rank == 3) pause(); /* here: cause */
  MPI_Barrier(solvers);
  return MPI_Finalize();
}
