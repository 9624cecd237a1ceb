/* The program's mistakes that crash inside the library, and must not be blamed on it. */
#include <string.h>

#include "../scenario.h"

int main(int count, char** words) {
  const int rank = start();
  CHECK(count == 2);
  static double values[4096];
  static double sums[4096];
  const void* given = values;
  if (rank == 1) given = strcmp(words[1], "in-place") == 0 ? MPI_IN_PLACE : (void*)0x7e0000000000;
  if (strcmp(words[1], "in-place") == 0) {
    MPI_Reduce(given, sums, 4096, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD); /* here: reduce */
  } else {
    MPI_Allreduce(given, sums, 4096, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* here: cause */
  }
  return MPI_Finalize();
}
