/* Both ranks wait in the same MPI_Recv. Under rank 0's, MPI runs the callback of an earlier MPI_Ireduce,
 * which is in a library, takes long, and then sends what rank 1 is waiting for. */
#include "../scenario.h"

__attribute__((weak)) MPI_User_function reduce_and_send_late;

int main(void) {
  const int rank = start();
  int in = 0, out = 0;
  MPI_Op operation;
  MPI_Request request;
  MPI_Op_create(reduce_and_send_late, 1, &operation);
  /* Rank 0 gets nothing to reduce until its own MPI_Ireduce has returned. */
  if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Ireduce(&in, &out, 1, MPI_INT, operation, 0, MPI_COMM_WORLD, &request);
  if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
  MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Op_free(&operation);
  return MPI_Finalize();
}
