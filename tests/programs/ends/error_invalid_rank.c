/* The last rank sends to a neighbour that does not exist. The default error handler ends the job. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Send(&rank, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD); /* here: cause */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
