/* Rank 2 leaves without finalizing, by the function and with the status that are given. */
#include <string.h>

#include "../scenario.h"

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const int rank = start(), status = atoi(argv[2]);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 2 && strcmp(argv[1], "exit") == 0) exit(status);   /* here: cause */
  if (rank == 2 && strcmp(argv[1], "_exit") == 0) _exit(status); /* here: at-once */
  if (rank == 2) return status;
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
