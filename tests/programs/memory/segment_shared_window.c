/* Rank 1 fills a shared window of as many MiB as the first argument says. With a second, it does so after the
 * window has been freed. */
#include "../scenario.h"

int main(int count, char** arguments) {
  const int rank = start();
  const MPI_Aint bytes = rank == 1 ? atol(arguments[1]) << 20 : 0;
  char* table = NULL;
  MPI_Win window;
  MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &table, &window); /* here: cause */
  if (count > 2) MPI_Win_free(&window);                                              /* here: free */
  for (MPI_Aint at = 0; at < bytes; at += 4096) table[at] = 1;                       /* here: fill */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
