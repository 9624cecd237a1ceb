/* A healthy job that needs little of a processor, so that many ranks fit on few: each passes a message on in
 * every round. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
  int rank = 0, size = 0, word = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (;;) {
    MPI_Send(&word, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
    usleep(200000);
    MPI_Recv(&word, 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) puts("beat"), fflush(stdout);
  }
}
