/* One rank sends to itself, until it receives into an address that is not mapped. */
#include "../scenario.h"

enum { ROUNDS = 1000 };

int main(void) {
  static int word;
  start();
  for (int round = 1; round <= ROUNDS; round++) {
    MPI_Request request;
    MPI_Isend(&round, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, &request);
    int* buffer = round < ROUNDS ? &word : (int*)sizeof word;
    MPI_Recv(buffer, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: receive */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
