/* Two parents wait for a spawned child. Taken for their own world's rank, the child would seem to be waiting
 * too. */
#include "../scenario.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int rank = rank_in(MPI_COMM_WORLD);
  MPI_Comm family;
  MPI_Comm_get_parent(&family);
  if (family == MPI_COMM_NULL) {
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &family, MPI_ERRCODES_IGNORE);
    MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, family, MPI_STATUS_IGNORE);
  } else {
    idle(LONG_WAIT_S);
    MPI_Send(NULL, 0, MPI_INT, 1 - rank, 0, family);
  }
  MPI_Comm_disconnect(&family);
  return MPI_Finalize();
}
