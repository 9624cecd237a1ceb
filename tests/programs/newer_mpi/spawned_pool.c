/* A manager spawns two workers, of which one is slow. */
#include "../scenario.h"

int main(int count, char** arguments) {
  (void)count;
  int rank = start(), sum = 0;
  MPI_Comm other;
  MPI_Comm_get_parent(&other);
  if (other == MPI_COMM_NULL) {
    MPI_Comm_spawn(arguments[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                   MPI_ERRCODES_IGNORE);
    MPI_Recv(&sum, 1, MPI_INT, 0, 7, other, MPI_STATUS_IGNORE);
  } else {
    if (rank == 0) sleep(LONG_WAIT_S);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) MPI_Send(&sum, 1, MPI_INT, 0, 7, other);
  }
  MPI_Comm_disconnect(&other);
  return MPI_Finalize();
}
