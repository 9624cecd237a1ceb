/* Correct, but Open MPI 4.1 emulates the compare-and-swap at the target with an address of the origin's. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  long* slot = NULL;
  long expected = 0;
  long wanted = 7;
  long found = 0;
  MPI_Win window;
  MPI_Win_allocate(sizeof *slot, sizeof *slot, MPI_INFO_NULL, MPI_COMM_WORLD, &slot, &window);
  *slot = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Compare_and_swap(&wanted, &expected, &found, MPI_LONG, 0, 0, window); /* here: served */
    MPI_Win_unlock(0, window);
  }
  MPI_Barrier(MPI_COMM_WORLD); /* here: cause */
  MPI_Win_free(&window);
  return MPI_Finalize();
}
