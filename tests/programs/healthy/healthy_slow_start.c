/* The process that wins a race for a directory takes a long time to reach MPI_Init. */
#include <sys/stat.h>

#include "../scenario.h"

int main(void) {
  if (mkdir("first", 0700) == 0) idle(LONG_WAIT_S);
  start();
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
