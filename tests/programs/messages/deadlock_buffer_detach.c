/* Ranks 1 and 2 detach their send buffers, which waits for delivery, before they receive. */
#include "../scenario.h"

int main(void) {
  static char block[PAST_EAGER], buffer[PAST_EAGER + MPI_BSEND_OVERHEAD];
  const int rank = start();
  if (rank > 0) {
    void* detached = NULL;
    int bytes = 0;
    MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Bsend(block, PAST_EAGER, MPI_CHAR, 3 - rank, 8, MPI_COMM_WORLD);
    MPI_Buffer_detach(&detached, &bytes); /* here: cause */
    MPI_Recv(block, PAST_EAGER, MPI_CHAR, 3 - rank, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
