/* Ranks 1 and 2 each ask for the size of the other's message before they send their own. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Message message;
  MPI_Status status;
  if (rank == 1) MPI_Probe(2, 4, MPI_COMM_WORLD, &status);                      /* here: cause */
  if (rank == 2) MPI_Mprobe(1, MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status); /* here: stuck */
  if (rank > 0) MPI_Send(&rank, 1, MPI_INT, 3 - rank, 4, MPI_COMM_WORLD);
  return MPI_Finalize();
}
