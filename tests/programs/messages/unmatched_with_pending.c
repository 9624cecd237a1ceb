/* Ranks 1 and 2 disagree about a tag, with other operations pending. Their communicator reverses the ranks.
 */
#include "../scenario.h"

int main(void) {
  static double block[PAST_EAGER / sizeof(double)];
  const int rank = start();
  int value = 0, values[6];
  MPI_Request request, finished;
  MPI_Comm mesh;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &mesh);
  MPI_Comm_set_name(mesh, "mesh");
  MPI_Irecv(&value, 1, MPI_INT, neighbour(-1), 1, MPI_COMM_WORLD, &finished);
  MPI_Send(&rank, 1, MPI_INT, neighbour(1), 1, MPI_COMM_WORLD);
  MPI_Wait(&finished, MPI_STATUS_IGNORE);
  if (rank == 1) {
    MPI_Irecv(values, 6, MPI_INT, 3, 23, MPI_COMM_WORLD, &request);
    MPI_Recv(block, 100, MPI_DOUBLE, 1, 21, mesh, MPI_STATUS_IGNORE); /* here: stuck */
  } else if (rank == 2) {
    MPI_Isend(block, PAST_EAGER / sizeof(double), MPI_DOUBLE, 2, 22, mesh, &request); /* here: cause */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
