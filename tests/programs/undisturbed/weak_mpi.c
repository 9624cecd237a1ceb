/* Has no MPI, and would use one if it were there. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

extern int MPI_Init(int*, char***) __attribute__((weak));

int main(void) {
  const void* found = dlsym(RTLD_DEFAULT, "ibv_open_device");
  printf("weak %d, dlsym %d, error %d\n", MPI_Init != NULL, found != NULL, dlerror() != NULL);
  return 0;
}
