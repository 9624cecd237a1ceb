/* PE 2 takes a lock into a barrier, which PE 0 cannot reach without it. */
#include <shmem.h>

static long lock;

int main(void) {
  shmem_init();
  if (shmem_my_pe() == 2) shmem_set_lock(&lock); /* here: cause */
  shmem_barrier_all();
  if (shmem_my_pe() == 0) shmem_set_lock(&lock);
  shmem_barrier_all();
  shmem_finalize();
  return 0;
}
