/* Two parents spawn three children, of which ranks 1 and 2 both send first. The parents wait for the result.
 */
#include "../scenario.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int rank = rank_in(MPI_COMM_WORLD);
  int value = 0;
  MPI_Comm family;
  MPI_Comm_get_parent(&family);
  if (family == MPI_COMM_NULL) {
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 3, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &family, MPI_ERRCODES_IGNORE);
    MPI_Recv(&value, 1, MPI_INT, 1 + rank, 2, family, MPI_STATUS_IGNORE);
  } else if (rank > 0) {
    MPI_Ssend(&rank, 1, MPI_INT, 3 - rank, 1, MPI_COMM_WORLD); /* here: cause */
    MPI_Recv(&value, 1, MPI_INT, 3 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_INT, rank - 1, 2, family);
  }
  MPI_Barrier(family);
  return MPI_Finalize();
}
