/* PE 1 gives a get a count in bytes where elements are meant. */
#include <shmem.h>

static long table[512], copy[8 * 512];

int main(void) {
  long local[8 * 4096];
  shmem_init();
  if (shmem_my_pe() == 1) shmem_long_get(local, table, sizeof table + sizeof copy / 2, 0); /* here: cause */
  shmem_barrier_all();
  shmem_finalize();
  return (int)copy[0];
}
