/* Data flows from rank 4 down to rank 0. Rank 4 uses the wrong tag, and the whole pipeline waits. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0;
  if (rank < 4)
    MPI_Recv(&value, 1, MPI_INT, rank + 1, 10, MPI_COMM_WORLD, MPI_STATUS_IGNORE);           /* here: stuck */
  if (rank > 0) MPI_Send(&value, 1, MPI_INT, rank - 1, rank == 4 ? 11 : 10, MPI_COMM_WORLD); /* here: cause */
  return MPI_Finalize();
}
