/* Twenty rounds of a ring and a reduction. With an argument, a flush of a window in each. */
#include <mpi.h>
#include <stdio.h>

int main(int count, char** arguments) {
  int rank = 0, size = 0, sum = 0, cell = 0, failures = 0;
  const int has_window = count > 1 && arguments[1];
  MPI_Win window = MPI_WIN_NULL;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (has_window) MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  if (has_window) MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  if (has_window) MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
  for (int round = 0; round < 20; round++) {
    if (rank == 0) MPI_Recv(&sum, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&round, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD); /* here: send */
    if (rank != 0) MPI_Recv(&sum, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (has_window) MPI_Get(&sum, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
    if (has_window) failures += MPI_Win_flush((rank + 1) % size, window) != MPI_SUCCESS; /* here: flush */
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);                     /* here: reduce */
  }
  if (has_window) MPI_Win_unlock_all(window);
  if (has_window) MPI_Win_free(&window);
  if (rank == 0) printf("sum %d, %d failures\n", sum, failures);
  return MPI_Finalize();
}
