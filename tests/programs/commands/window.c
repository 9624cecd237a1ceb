/* Each rank reads from the window of the next, and flushes. */
#include "../handshake.h"

enum { kCells = 64 };

int main(int argc, char** argv) {
  long* cells = calloc(kCells, sizeof *cells);
  long value = -1;
  MPI_Win window;
  MPI_Init(&argc, &argv);
  const int next = (world_rank() + 1) % world_size();
  cells[0] = world_rank();
  MPI_Win_create(cells, kCells * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
  MPI_Get(&value, 1, MPI_LONG, next, 0, 1, MPI_LONG, window);
  MPI_Win_flush(next, window);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_Finalize();
  free(cells);
  return value == next ? EXIT_SUCCESS : EXIT_FAILURE;
}
