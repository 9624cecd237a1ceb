/* PE 2 returns from main, and so finalizes, while the others go on to more barriers. */
#include <shmem.h>

int main(void) {
  shmem_init();
  shmem_barrier_all();
  if (shmem_my_pe() == 2) return 0;
  for (int step = 0; step < 5; step++) shmem_barrier_all(); /* here: cause */
  shmem_finalize();
  return 0;
}
