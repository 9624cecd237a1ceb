/* A healthy job. Rank 0 prints a sum, and exits with the status in the first argument. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int rank = 0;
  int sum = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    printf("sum %d\n", sum);
    fprintf(stderr, "a line on stderr\n");
    fflush(stdout);
  }
  MPI_Finalize();
  return rank == 0 && argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
}
