/* Two ranks each receive from the other first, once the last one has passed the gate. */
#include "../handshake.h"

int main(int argc, char** argv) {
  int value = 0;
  MPI_Init(&argc, &argv);
  const int peer = 1 - world_rank();
  if (peer == 0) pass_gate();
  MPI_Recv(&value, 1, MPI_INT, peer, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: recv */
  MPI_Finalize();
  return 0;
}
