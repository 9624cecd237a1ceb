/* Streams windows of 8-byte messages, and prints the sender's time for each MPI call, in nanoseconds. */
#include <mpi.h>
#include <stdio.h>

enum { WINDOW = 64, WARM_UP = 1000, ROUNDS = 10000, CALLS_A_ROUND = WINDOW + 2 };

int main(void) {
  int rank = 0;
  double words[WINDOW] = {0}, start = 0;
  MPI_Request requests[WINDOW];
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int round = -WARM_UP; round < ROUNDS; round++) {
    if (round == 0) start = MPI_Wtime();
    for (int i = 0; i < WINDOW; i++) {
      if (rank == 0) MPI_Isend(&words[i], 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests[i]);
      if (rank == 1) MPI_Irecv(&words[i], 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) MPI_Recv(words, 1, MPI_DOUBLE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(words, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("figure %f\n", (MPI_Wtime() - start) / ROUNDS / CALLS_A_ROUND * 1e9);
  return MPI_Finalize();
}
