/* Ranks 2 and 3 lock the windows of ranks 0 and 1 in opposite orders. */
#include "../scenario.h"

static void lock(int target, MPI_Win window) {
  int value = 0;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window); /* here: cause */
  MPI_Get(&value, 1, MPI_INT, target, 0, 1, MPI_INT, window);
  MPI_Win_flush(target, window); /* here: stuck */
}

int main(void) {
  const int rank = start();
  MPI_Win window = int_window();
  if (rank >= 2) lock(rank - 2, window);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank >= 2) lock(3 - rank, window);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
