/* Prints the time of an 8-byte MPI_Allreduce, in nanoseconds. */
#include <mpi.h>
#include <stdio.h>

enum { WARM_UP = 20000, ROUNDS = 100000 };

int main(void) {
  int rank = 0;
  double word = 0, sum = 0, start = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int round = -WARM_UP; round < ROUNDS; round++) {
    if (round == 0) start = MPI_Wtime();
    MPI_Allreduce(&word, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("figure %f\n", (MPI_Wtime() - start) / ROUNDS * 1e9);
  return MPI_Finalize();
}
