/* Each step sums over the rows of a 2x2 grid. In a late one, rank 3 sums over its column. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int sum = 0;
  MPI_Comm row, column;
  MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &row);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &column);
  for (int step = 0; step < 9; step++) {
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, rank == 3 && step == 6 ? column : row); /* here: cause */
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
