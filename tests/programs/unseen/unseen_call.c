/* Rank 0 makes one call in the way that the first argument names. Then both ranks receive. The second
 * argument is the path of a plugin. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

#include "../scenario.h"

static void call_by_address(void) {
  int (*broadcast)(void*, MPI_Count, MPI_Datatype, int, MPI_Comm) = dlsym(RTLD_DEFAULT, "MPI_Bcast_c");
  broadcast(NULL, 0, MPI_INT, 0, MPI_COMM_SELF);
}

static void call_plugin(const char* way, const char* path) {
  void* plugin = dlopen(path, RTLD_NOW | (strcmp(way, "deep") == 0 ? RTLD_DEEPBIND : 0));
  CHECK(plugin != NULL);
  ((void (*)(MPI_Comm, MPI_Datatype))dlsym(plugin, "communicate"))(MPI_COMM_SELF, MPI_INT);
  if (strcmp(way, "unloaded") == 0) dlclose(plugin);
}

int main(int count, char** arguments) {
  const int rank = start();
  if (rank == 0) count > 2 ? call_plugin(arguments[1], arguments[2]) : call_by_address();
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: cause */
  return MPI_Finalize();
}
