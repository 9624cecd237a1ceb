/* Runs library_main() of the library that its first argument names, with the other arguments. */
#include <dlfcn.h>

#include "../scenario.h"

int main(int argc, char** argv) {
  int is_initialized = 0;
  MPI_Initialized(&is_initialized);
  int (*library_main)(int, char**) = (int (*)(int, char**))dlsym(dlopen(argv[1], RTLD_NOW), "library_main");
  CHECK(library_main != NULL);
  return library_main(argc - 1, argv + 1);
}
