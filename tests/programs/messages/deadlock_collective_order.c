/* Each pair of three ranks has a communicator, and each rank starts with the one to its right. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Comm edges[3];
  for (int edge = 0; edge < 3; edge++)
    MPI_Comm_split(MPI_COMM_WORLD, edge == neighbour(1) ? MPI_UNDEFINED : 0, rank, &edges[edge]);
  MPI_Barrier(edges[rank]); /* here: cause */
  MPI_Barrier(edges[neighbour(-1)]);
  return MPI_Finalize();
}
