/* shmem_global_exit STATUS: PE 1 ends the program for all, while the others wait for it. */
#include <shmem.h>
#include <stdlib.h>

int main(int count, char** arguments) {
  shmem_init();
  shmem_barrier_all();
  if (shmem_my_pe() == 1) shmem_global_exit((int)strtol(arguments[count - 1], NULL, 10)); /* here: cause */
  shmem_barrier_all();
  shmem_finalize();
  return 0;
}
