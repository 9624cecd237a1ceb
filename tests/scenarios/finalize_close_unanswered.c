/* A correct program. Over TCP, MPICH 4.0 stops progressing UCX once a rank has closed its own endpoints, and
 * waits for its launcher. Rank 1 lets the others get that far before it closes its own. */
#include "scenario.h"

static int is_asleep(int pid) {
  char path[64], state = 0;
  snprintf(path, sizeof path, "/proc/%d/stat", pid);
  FILE* file = fopen(path, "r");
  CHECK(file != NULL && fscanf(file, "%*d %*s %c", &state) == 1);
  fclose(file);
  return state == 'S';
}

int main(void) {
  const int rank = start(), pid = getpid();
  int pids[3], found = 0;
  MPI_Allgather(&pid, 1, MPI_INT, pids, 1, MPI_INT, MPI_COMM_WORLD);
  if (rank == 1) MPI_Send(&pid, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
  if (rank == 2) MPI_Recv(&found, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int seen = 0; rank == 1 && seen < 1000; seen = is_asleep(pids[0]) && is_asleep(pids[2]) ? seen + 1 : 0)
    MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  return MPI_Finalize(); /* here: cause */
}
