/* In a 2 by 3 grid, rank 4 alone calls a barrier on its row. Its row stalls, and through that every column.
 */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int total = 0;
  MPI_Comm row, column;
  MPI_Comm_split(MPI_COMM_WORLD, rank / 3, rank, &row);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 3, rank, &column);
  for (int step = 0; step < 4; step++) {
    if (rank == 4 && step == 2) MPI_Barrier(row); /* here: cause */
    MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, row);
    MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, column);
  }
  return MPI_Finalize();
}
