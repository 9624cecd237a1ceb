/* Rank 0 exposes its window to ranks 1 and 3. Rank 1 completes its access, and rank 3 does not. */
#include "../scenario.h"

int main(void) {
  const int rank = start(), origins[] = {1, 3}, target = 0;
  MPI_Win window = int_window();
  if (rank == target) {
    MPI_Win_post(group_of(2, origins), 0, window);
    MPI_Win_wait(window); /* here: stuck */
  } else if (rank != 2) {
    MPI_Win_start(group_of(1, &target), 0, window);
    MPI_Put(&rank, 1, MPI_INT, target, rank, 1, MPI_INT, window);
    if (rank == 1) MPI_Win_complete(window);
  }
  MPI_Barrier(MPI_COMM_WORLD); /* here: cause */
  return MPI_Finalize();
}
