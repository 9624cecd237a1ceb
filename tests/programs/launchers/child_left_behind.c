/* The last rank leaves a child that closes its standard streams, and keeps the launcher's other descriptors.
 */
#include "../scenario.h"

int main(void) {
  if (start() == size_of(MPI_COMM_WORLD) - 1 && fork() == 0) {
    setsid();
    for (int stream = 0; stream < 3; stream++) close(stream);
    idle(600);
    _exit(0);
  }
  return MPI_Finalize();
}
