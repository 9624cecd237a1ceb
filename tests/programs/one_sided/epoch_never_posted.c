/* Rank 1 accesses the window of rank 2, which exposes it only after a barrier. */
#include "../scenario.h"

int main(void) {
  const int rank = start(), peer = 3 - rank;
  MPI_Win window = int_window();
  if (rank == 1) {
    MPI_Win_start(group_of(1, &peer), 0, window);            /* here: stuck */
    MPI_Put(&rank, 1, MPI_INT, peer, 0, 1, MPI_INT, window); /* here: put */
    MPI_Win_complete(window);                                /* here: complete */
  }
  MPI_Barrier(MPI_COMM_WORLD); /* here: cause */
  if (rank == 2) {
    MPI_Win_post(group_of(1, &peer), 0, window);
    MPI_Win_wait(window);
  }
  return MPI_Finalize();
}
