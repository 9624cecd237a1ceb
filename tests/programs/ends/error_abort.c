/* Rank 3 rejects its input and aborts the job, while the others wait for it. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 3) MPI_Abort(MPI_COMM_WORLD, 42); /* here: cause */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
