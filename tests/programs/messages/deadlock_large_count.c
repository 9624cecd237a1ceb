/* Ranks 0 and 2 both send first, through the large-count call. */
#include "../scenario.h"

int main(void) {
  static char block[PAST_EAGER];
  const int rank = start();
  if (rank != 1) {
    MPI_Send_c(block, PAST_EAGER, MPI_CHAR, 2 - rank, 9, MPI_COMM_WORLD); /* here: cause */
    MPI_Recv_c(block, PAST_EAGER, MPI_CHAR, 2 - rank, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
