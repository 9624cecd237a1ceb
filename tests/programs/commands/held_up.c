/* The last rank waits at the gate, or with an argument computes for ever, while the others are in a barrier.
 */
#include <mpi.h>
#include <stdio.h>

#include "../handshake.h"

static void compute(void) {
  for (volatile unsigned long x = 1, y = 2;;)
    x = x * 31 + y / (x | 1), y = y * 17 + x / (y | 1), x ^= y % 7, y ^= x % 13;
}

int main(int count, char** arguments) {
  int rank = 0, size = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("rank %d is ready\n", rank), fflush(stdout);
  if (rank == size - 1 && count > 1 && arguments[1]) compute();
  if (rank == size - 1) pass_gate(); /* here: gate */
  MPI_Barrier(MPI_COMM_WORLD);       /* here: barrier */
  return MPI_Finalize();
}
