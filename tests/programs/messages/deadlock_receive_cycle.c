/* Ranks 1, 3 and 4 each receive before they send. Rank 0 waits for one of them, and rank 2 for rank 0. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  const int source[] = {3, 4, 0, 1, 3};
  int token = 0;
  MPI_Recv(&token, 1, MPI_INT, source[rank], 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: cause */
  for (int peer = 0; peer < 5; peer++)
    if (source[peer] == rank) MPI_Send(&token, 1, MPI_INT, peer, 6, MPI_COMM_WORLD);
  return MPI_Finalize();
}
