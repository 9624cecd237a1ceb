/* Prints the one-way time of an 8-byte message between two ranks, in nanoseconds. */
#include <mpi.h>
#include <stdio.h>

enum { WARM_UP = 20000, ROUNDS = 200000 };

int main(void) {
  int rank = 0;
  double word = 0, start = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int round = -WARM_UP; round < ROUNDS; round++) {
    if (round == 0) start = MPI_Wtime();
    if (rank == 0) MPI_Send(&word, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(&word, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&word, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("%f\n", (MPI_Wtime() - start) / ROUNDS / 2 * 1e9);
  return MPI_Finalize();
}
