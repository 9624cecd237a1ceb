/* A wait for a cancelled request has to return, and Open MPI cannot cancel a send. */
#include "../scenario.h"

int main(void) {
  int value = 0;
  if (start() == 0) {
    MPI_Request offer;
    MPI_Issend(&value, 1, MPI_INT, 1, 5, MPI_COMM_WORLD, &offer);
    MPI_Cancel(&offer);
    MPI_Wait(&offer, MPI_STATUS_IGNORE); /* here: cause */
  }
  MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
