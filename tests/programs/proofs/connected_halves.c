/* Two ranks meet by accept and connect, and then disagree on a tag. The finding can say so only
 * if both know the new communicator as the same one. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm half, bridge;
  MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &half);
  if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
  (rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, half, &bridge);
  if (rank == 0)
    MPI_Ssend(port, 1, MPI_CHAR, 0, 41, bridge);
  else
    MPI_Recv(port, 1, MPI_CHAR, 0, 42, bridge, MPI_STATUS_IGNORE); /* here: cause */
  return MPI_Finalize();
}
