/* After one exchange, a parent waits for a message under another tag than its second child sends, and the
 * child for an answer. */
#include "../scenario.h"

int main(int count, char** arguments) {
  (void)count;
  int rank = start(), value = 0;
  MPI_Comm other;
  MPI_Comm_get_parent(&other);
  if (other == MPI_COMM_NULL) {
    MPI_Comm_spawn(arguments[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                   MPI_ERRCODES_IGNORE);
    for (int step = 0; step < 2; step++) {
      MPI_Recv(&value, 1, MPI_INT, 1, 7, other, MPI_STATUS_IGNORE); /* here: cause */
      MPI_Send(&value, 1, MPI_INT, 1, 9, other);
    }
  }
  for (int step = 0; step < 2 && rank == 1; step++) {
    MPI_Send(&value, 1, MPI_INT, 0, 7 + step, other);
    MPI_Recv(&value, 1, MPI_INT, 0, 9, other, MPI_STATUS_IGNORE); /* here: answer */
  }
  MPI_Barrier(other);
  return MPI_Finalize();
}
