/* Both ranks send as many bytes as the argument says, and only then receive. */
#include "../scenario.h"

int main(int argc, char** argv) {
  static char bytes[PAST_EAGER];
  const int rank = start(), count = atoi(argv[argc - 1]);
  MPI_Send(bytes, count, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Recv(bytes, count, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
