/* pingpong [ROUNDS]: prints the one-way time of an 8-byte message between two ranks, in nanoseconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { WARM_UP = 50000, ROUNDS = 100000 };

int main(int count, char** arguments) {
  const long rounds = count > 1 ? strtol(arguments[1], NULL, 10) : ROUNDS;
  int rank = 0;
  double word = 0, start = 0;
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (long round = -WARM_UP; round < rounds; round++) {
    if (round == 0) start = MPI_Wtime();
    if (rank == 0) MPI_Send(&word, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(&word, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&word, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("figure %f\n", (MPI_Wtime() - start) / (double)rounds / 2 * 1e9);
  return MPI_Finalize();
}
