/* Ranks 1 and 3 wait for each other, while ranks 0 and 2 exchange messages for ever. */
#include "../scenario.h"

int main(void) {
  const int rank = start(), peer = neighbour(2);
  int value = 0;
  if (rank % 2 == 1) MPI_Ssend(&rank, 1, MPI_INT, peer, 2, MPI_COMM_WORLD); /* here: cause */
  for (;;) MPI_Sendrecv_replace(&value, 1, MPI_INT, peer, 2, peer, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
