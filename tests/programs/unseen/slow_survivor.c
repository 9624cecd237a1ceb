/* Rank 2 dies under ULFM. Rank 1 then waits in MPI_Finalize for rank 0, which takes long over its results. */
#include <signal.h>
#include <sys/socket.h>

#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  int value = 0;
  if (rank == 2) {
    for (int peer = 0; peer < 2; peer++)
      MPI_Recv(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    /* If the launcher loses the process and its connection at once, the others' MPI_Finalize often never
     * returns. */
    for (int file = 3; file < 100; file++) shutdown(file, SHUT_RDWR);
    usleep(300000);
    raise(SIGKILL);
  }
  MPI_Send(&value, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
  CHECK(MPI_Recv(&value, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  if (rank == 0) idle(LONG_WAIT_S);
  return MPI_Finalize();
}
