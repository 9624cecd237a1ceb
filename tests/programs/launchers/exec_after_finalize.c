/* After MPI_Finalize, rank 0 becomes a program that takes a while. Its launcher is right to wait. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Finalize();
  if (rank == 0) execlp("sleep", "sleep", "4.5", NULL);
  return rank == 0;
}
