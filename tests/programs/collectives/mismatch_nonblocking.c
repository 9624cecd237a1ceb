/* Rank 1 starts a nonblocking barrier where the others start a reduction. All wait at the same line. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int total = 0;
  MPI_Request request;
  if (rank == 1)
    MPI_Ibarrier(MPI_COMM_WORLD, &request); /* here: cause */
  else
    MPI_Iallreduce(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE); /* here: stuck */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
