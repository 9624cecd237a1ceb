/* Rank 3 keeps a shared lock on rank 1's window, which rank 0 wants alone. Rank 2 has released its own. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Win window = int_window();
  int value = 0;
  if (rank >= 2) {
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window); /* here: cause */
    MPI_Get(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    MPI_Win_flush(1, window);
    if (rank == 2) MPI_Win_unlock(1, window);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window); /* here: stuck */
    MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    MPI_Win_unlock(1, window); /* here: unlock */
  }
  MPI_Barrier(MPI_COMM_WORLD); /* here: barrier */
  return MPI_Finalize();
}
