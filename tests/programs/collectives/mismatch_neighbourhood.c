/* Rank 3 of a ring skips a halo exchange. Only its two neighbours are stuck in that call. */
#include "../scenario.h"

int main(void) {
  const int rank = start(), size = size_of(MPI_COMM_WORLD), periodic = 1;
  int halo[2];
  MPI_Comm ring;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &ring);
  MPI_Comm_set_name(ring, "ring");
  if (rank != 3) MPI_Neighbor_allgather(&rank, 1, MPI_INT, halo, 1, MPI_INT, ring); /* here: stuck */
  MPI_Barrier(ring);                                                                /* here: cause */
  return MPI_Finalize();
}
