/* In a shift round the ring, rank 2 sends to rank 0 instead of rank 3. Rank 0 has done nothing wrong. */
#include "../scenario.h"

int main(void) {
  const int rank = start(), to = rank == 2 ? 0 : neighbour(1), from = neighbour(-1);
  int value = 0;
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Status status;
  MPI_Sendrecv(&rank, 1, MPI_INT, to, 40, &value, 1, MPI_INT, from, 40, world, &status); /* here: stuck */
  return MPI_Finalize();
}
