/* Puts 8 bytes and flushes, and prints the time for each of the two calls, in nanoseconds. */
#include <mpi.h>
#include <stdio.h>

enum { WARM_UP = 50000, ROUNDS = 500000 };

int main(void) {
  int rank = 0;
  double word = 0, start = 0, *memory = NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(sizeof word, sizeof word, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
  MPI_Win_lock_all(0, window);
  for (int round = -WARM_UP; rank == 0 && round < ROUNDS; round++) {
    if (round == 0) start = MPI_Wtime();
    MPI_Put(&word, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, window);
    MPI_Win_flush(1, window);
  }
  if (rank == 0) printf("figure %f\n", (MPI_Wtime() - start) / ROUNDS / 2 * 1e9);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
