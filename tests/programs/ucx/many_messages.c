/* Two ranks exchange as many messages as the argument says. */
#include "../scenario.h"

int main(int count, char** arguments) {
  const int peer = 1 - start();
  char out = 0, in = 0;
  for (long left = count > 1 ? atol(arguments[1]) : 0; left > 0; left -= 2)
    MPI_Sendrecv(&out, 1, MPI_CHAR, peer, 0, &in, 1, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
