/* On rank 1, goes wrong with the two builds of library_plugin.c in the way that the first argument names. */
#include <dlfcn.h>
#include <string.h>

#include "../scenario.h"

typedef int (*Function)(void);

int* registered; /* outlives the libraries that set it */

static int go_wrong(const char* way, const char* first_path, const char* second_path) {
  void* first = dlopen(first_path, RTLD_NOW | RTLD_GLOBAL);
  const Function settings = (Function)dlsym(first, "settings");
  const int* counter = dlsym(first, "counter");
  if (strcmp(way, "overwritten") == 0) {
    CHECK(fclose(fopen(first_path, "w")) == 0);
    return *counter; /* here: overwritten */
  }
  if (strncmp(way, "unloaded", strlen("unloaded")) == 0) {
    dlclose(first);
    if (strcmp(way, "unloaded-list") == 0) return dlopen(second_path, RTLD_NOW) != NULL;
    if (strcmp(way, "unloaded-data") == 0) return *counter; /* here: data */
    return settings();                                      /* here: code */
  }
  return ((Function)dlsym(dlopen(second_path, RTLD_NOW), way))();
}

int main(int count, char** arguments) {
  if (start() == 1 && count == 4) printf("%d\n", go_wrong(arguments[1], arguments[2], arguments[3]));
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
