/* Rank 1 gives a negative color, which MPICH takes like any other. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Comm part;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 1 ? -7 : 0, 0, &part); /* here: cause */
  MPI_Comm_free(&part);
  return MPI_Finalize();
}
