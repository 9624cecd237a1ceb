/* Rank 2 has nothing to put, and so leaves out the fence that ends the epoch. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Win window = int_window();
  MPI_Win_fence(0, window);
  if (rank != 2) {
    MPI_Put(&rank, 1, MPI_INT, 0, rank, 1, MPI_INT, window);
    MPI_Win_fence(0, window); /* here: stuck */
  }
  MPI_Barrier(MPI_COMM_WORLD); /* here: cause */
  MPI_Win_free(&window);
  return MPI_Finalize();
}
