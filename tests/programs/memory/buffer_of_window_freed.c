/* Rank 1 frees the memory of its window, into which rank 0 then puts. */
#include "../scenario.h"

enum { BYTES = 48 << 20 };

int main(void) {
  const int rank = start();
  char* memory = calloc(BYTES, 1);
  MPI_Win window;
  MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window); /* here: cause */
  MPI_Win_fence(0, window);
  if (rank == 1) free(memory);
  MPI_Win_fence(0, window);
  if (rank == 0) MPI_Put(&rank, 1, MPI_INT, 1, 1 << 20, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  return MPI_Finalize();
}
