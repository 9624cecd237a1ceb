/* PE 0 waits for a count of all others, of which PE 2 does not report. */
#include <shmem.h>

static int arrived;

int main(void) {
  shmem_init();
  const int pe = shmem_my_pe();
  if (pe != 0 && pe != 2) shmem_int_atomic_inc(&arrived, 0); /* here: cause */
  if (pe == 0) shmem_int_wait_until(&arrived, SHMEM_CMP_EQ, shmem_n_pes() - 1);
  shmem_barrier_all();
  shmem_finalize();
  return 0;
}
