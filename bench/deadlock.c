/* Prints the time since the epoch at which two ranks begin to wait for each other. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

int main(void) {
  int rank = 0;
  struct timespec now;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  clock_gettime(CLOCK_REALTIME, &now);
  if (rank == 0) printf("began %ld.%09ld\n", (long)now.tv_sec, now.tv_nsec);
  fflush(stdout);
  MPI_Recv(NULL, 0, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
