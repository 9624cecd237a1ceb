/* Rank 0 spends a long time in an error handler below MPI_Recv, and then sends what rank 1 is waiting for. */
#include "../scenario.h"

static void send_late(MPI_Comm* comm, int* code, ...) {
  (void)code;
  idle(LONG_WAIT_S);
  MPI_Send(NULL, 0, MPI_INT, 1, 0, *comm);
}

int main(void) {
  const int rank = start();
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(send_late, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Recv(NULL, rank == 0 ? -1 : 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Errhandler_free(&handler);
  return MPI_Finalize();
}
