/* A token is to go round once, but PE 1 hands it on with the wrong value. The later PEs never see it. */
#include <shmem.h>

static long token;

int main(void) {
  shmem_init();
  const int pe = shmem_my_pe();
  shmem_barrier_all();
  if (pe != 0) shmem_long_wait_until(&token, SHMEM_CMP_EQ, 1);
  shmem_long_p(&token, pe == 1 ? 2 : 1, (pe + 1) % shmem_n_pes()); /* here: cause */
  shmem_quiet();
  if (pe == 0) shmem_long_wait_until(&token, SHMEM_CMP_EQ, 1);
  shmem_finalize();
  return 0;
}
