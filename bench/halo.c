/* Exchanges 8 bytes in each of 26 directions, with new tags in each step, and prints the time for each MPI
 * call, in nanoseconds. Two ranks are each other's neighbour in all directions, so the tag tells those apart.
 */
#include <mpi.h>
#include <stdio.h>

enum { NEIGHBOURS = 26, WARM_UP = 1000, STEPS = 10000, CALLS_A_STEP = 2 * NEIGHBOURS + 1 };

int main(void) {
  int rank = 0;
  double sent[NEIGHBOURS] = {0}, received[NEIGHBOURS], start = 0;
  MPI_Request requests[2 * NEIGHBOURS];
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < WARM_UP + STEPS; step++) {
    if (step == WARM_UP) start = MPI_Wtime();
    const int tag = step * NEIGHBOURS;
    for (int i = 0; i < NEIGHBOURS; i++)
      MPI_Irecv(&received[i], 1, MPI_DOUBLE, 1 - rank, tag + i, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < NEIGHBOURS; i++)
      MPI_Isend(&sent[i], 1, MPI_DOUBLE, 1 - rank, tag + i, MPI_COMM_WORLD, &requests[NEIGHBOURS + i]);
    MPI_Waitall(2 * NEIGHBOURS, requests, MPI_STATUSES_IGNORE);
  }
  if (rank == 0) printf("figure %f\n", (MPI_Wtime() - start) / STEPS / CALLS_A_STEP * 1e9);
  return MPI_Finalize();
}
