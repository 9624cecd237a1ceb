/* Rank 1 sends from a local array of a function that returns before the send is waited for. */
#include "../scenario.h"

enum { COUNT = 4096 };

static MPI_Request post(void) {
  int halo[COUNT] = {0};
  MPI_Request request;
  MPI_Isend(halo, COUNT, MPI_INT, 0, 2, MPI_COMM_WORLD, &request); /* here: cause */
  return request;
}

int main(void) {
  int halo[COUNT];
  MPI_Request request;
  if (start() == 1) {
    request = post();
  } else {
    MPI_Irecv(halo, COUNT, MPI_INT, 1, 2, MPI_COMM_WORLD, &request);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
