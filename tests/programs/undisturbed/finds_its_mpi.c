/* Finds its MPI library by the address of MPI_Init, as bindings do, and finalizes in quick_exit(). */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "../scenario.h"

static void finalize(void) { MPI_Finalize(); }

int main(void) {
  Dl_info info;
  CHECK(dladdr(dlsym(RTLD_DEFAULT, "MPI_Init"), &info) != 0);
  CHECK(dlsym(dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD), "MPI_Get_version") != NULL);
  if (start() == 0) puts("found");
  fflush(stdout);
  at_quick_exit(finalize);
  quick_exit(0);
}
