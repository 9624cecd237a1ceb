/* Rank 2 uses up what the argument names, and then needs one more. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>

#include "../ucp_pair.h"

static void lower(int resource, rlim_t limit) {
  const struct rlimit both = {limit, limit};
  CHECK(setrlimit(resource, &both) == 0);
}

static void use_up(const char* what) {
  if (strcmp(what, "segments") == 0) {
    /* Those of the test's own IPC namespace, which ends with it. */
    while (shmget(IPC_PRIVATE, 1, 0600) >= 0) continue;
  } else if (strcmp(what, "mappings") == 0) {
    for (int i = 0;
         mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;)
      i++;
  } else {
    lower(RLIMIT_NOFILE, 200);
    while (open("/dev/null", O_RDONLY) >= 0) continue;
  }
}

int main(int count, char** arguments) {
  const int rank = start();
  const char* what = count > 1 ? arguments[1] : "";
  if (rank == 2) {
    use_up(what);
    if (strcmp(what, "files") == 0) fputc('x', fopen("checkpoint", "w")); /* here: own */
    if (strcmp(what, "sockets") != 0) start_ucp();
    MPI_Send(&rank, 1, MPI_INT, 0, 1, MPI_COMM_WORLD); /* here: cause */
  }
  if (rank == 0) MPI_Recv(&count, 1, MPI_INT, 2, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
