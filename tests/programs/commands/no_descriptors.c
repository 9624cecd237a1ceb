/* Closes the recorder's descriptor and uses up all others, and then crashes if it has an argument. */
#define _GNU_SOURCE
#include <sys/resource.h>

#include "../handshake.h"

int main(int count, char** arguments) {
  MPI_Init(NULL, NULL);
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256});
  const int first = open("/dev/null", O_RDONLY);
  close(100);
  while (open("/dev/null", O_RDONLY) >= 0) continue;
  MPI_Barrier(MPI_COMM_WORLD);
  if (count > 1 && arguments[1] && world_rank() == 1) abort(); /* here: abort */
  MPI_Barrier(MPI_COMM_WORLD);
  close(first);
  return MPI_Finalize();
}
