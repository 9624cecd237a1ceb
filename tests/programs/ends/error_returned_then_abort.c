/* Rank 1 checks the result of a send with a negative tag, and aborts. The send is what went wrong. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    const int result = MPI_Send(&rank, 1, MPI_INT, 0, -5, MPI_COMM_WORLD); /* here: cause */
    if (result != MPI_SUCCESS) MPI_Abort(MPI_COMM_WORLD, 1);               /* here: abort */
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
