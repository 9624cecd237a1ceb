/* Rank 1 crashes with the secret from the environment on its stack, in its registers and in a message. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
  int rank = 0;
  char secret[64] = "";
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  strncpy(secret, getenv("PLANTED"), sizeof secret - 1);
  MPI_Sendrecv_replace(secret, sizeof secret, MPI_CHAR, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD,
                       MPI_STATUS_IGNORE);
  if (rank == 1) *(volatile long*)NULL = *(volatile long*)secret; /* here: segv */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
