/* Rank 1 calls MPI before it is initialized, or with an argument after it is finalized. */
#include "../scenario.h"

int main(int count, char** arguments) {
  (void)arguments;
  const char* seat = getenv("PMI_RANK") != NULL ? getenv("PMI_RANK") : getenv("OMPI_COMM_WORLD_RANK");
  const int is_wrong = seat != NULL && atoi(seat) == 1;
  if (is_wrong && count == 1) MPI_Barrier(MPI_COMM_WORLD); /* here: early */
  start();
  MPI_Finalize();
  if (is_wrong) MPI_Barrier(MPI_COMM_WORLD); /* here: late */
  return 0;
}
