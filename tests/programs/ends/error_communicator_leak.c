/* Copies of a communicator are never freed, until the library has no more. */
#include "../scenario.h"

int main(void) {
  start();
  for (;;) {
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_SELF, &copy); /* here: cause */
  }
}
