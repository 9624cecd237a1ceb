/* A correct program. Over TCP, MPICH 4.0 stops progressing UCX once a rank has closed its own endpoints, and
 * waits for its launcher. Rank 1 lets rank 0 get that far before it closes its own. */
#include <sys/syscall.h>

#include "../scenario.h"

static int is_blocked_in_read(int pid) {
  char path[64], call[32];
  snprintf(path, sizeof path, "/proc/%d/syscall", pid);
  FILE* file = fopen(path, "r");
  CHECK(file != NULL && fgets(call, sizeof call, file) != NULL);
  fclose(file);
  char* end = call;
  return strtol(call, &end, 10) == SYS_read && end != call;
}

int main(void) {
  const int rank = start(), pid = getpid();
  int pids[2], found = 0;
  MPI_Allgather(&pid, 1, MPI_INT, pids, 1, MPI_INT, MPI_COMM_WORLD);
  while (rank == 1 && !is_blocked_in_read(pids[0]))
    MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  return MPI_Finalize(); /* here: cause */
}
