/* Only the rank that prints calls the reduction. All the others have gone on to finalize. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int total = 0;
  if (rank == 0) {
    MPI_Reduce(&rank, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD); /* here: cause */
    printf("total %d\n", total);
  }
  return MPI_Finalize();
}
