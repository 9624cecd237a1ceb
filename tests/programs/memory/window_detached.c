/* Rank 0 puts into a dynamic window of rank 1. With an argument, rank 1 has detached that memory. */
#include "../scenario.h"

int main(int count, char** arguments) {
  static int cells[16];
  const int rank = start();
  MPI_Win window;
  MPI_Aint address = 0;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_attach(window, cells, sizeof cells);
  MPI_Get_address(cells, &address);
  if (rank == 1 && count > 1 && arguments[1]) MPI_Win_detach(window, cells); /* here: cause */
  MPI_Bcast(&address, 1, MPI_AINT, 1, MPI_COMM_WORLD);
  MPI_Win_fence(0, window);
  if (rank == 0) MPI_Put(&rank, 1, MPI_INT, 1, address, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  if (rank != 1 || count == 1) MPI_Win_detach(window, cells);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
