/* A correct program: two windows over heap memory in a shared epoch, and many
 * small flushed reads through the first. Argument: rounds (default 100). */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int rank, size, rounds = argc > 1 ? atoi(argv[1]) : 100;
  MPI_Win win[2];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int w = 0; w < 2; w++) {
    MPI_Win_create(calloc(64, sizeof(long)), 64 * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD,
                   &win[w]);
    MPI_Win_lock_all(0, win[w]);
  }
  for (int k = 0; k < rounds; k++) {
    long value;
    int from = (rank + 1 + k % (size - 1)) % size;
    MPI_Get(&value, 1, MPI_LONG, from, k % 64, 1, MPI_LONG, win[0]);
    MPI_Win_flush(from, win[0]);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (int w = 0; w < 2; w++) {
    MPI_Win_unlock_all(win[w]);
    MPI_Win_free(&win[w]);
  }
  MPI_Finalize();
  return 0;
}
