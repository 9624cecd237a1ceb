/* Rank 0 exits with 3 after MPI_Finalize, while the others are still there. */
#include <mpi.h>
#include <unistd.h>

int main(void) {
  int rank = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Finalize();
  if (rank != 0) pause();
  return 3;
}
