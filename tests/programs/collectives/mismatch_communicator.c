/* Rank 0 uses the wrong one of two communicators with the same members. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Comm ocean = named_copy(MPI_COMM_WORLD, "ocean"), ice = named_copy(MPI_COMM_WORLD, "sea ice");
  MPI_Barrier(ocean);
  MPI_Barrier(ice);
  MPI_Barrier(rank == 0 ? ice : ocean); /* here: cause */
  return MPI_Finalize();
}
