/* PE 1 waits at a barrier where the others reduce. */
#include <shmem.h>

static long sync[SHMEM_REDUCE_SYNC_SIZE];
static int value, sum, work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];

int main(void) {
  shmem_init();
  for (int i = 0; i < SHMEM_REDUCE_SYNC_SIZE; i++) sync[i] = SHMEM_SYNC_VALUE;
  shmem_barrier_all();
  if (shmem_my_pe() != 1) shmem_int_sum_to_all(&sum, &value, 1, 0, 0, shmem_n_pes(), work, sync);
  shmem_barrier_all(); /* here: cause */
  shmem_finalize();
  return 0;
}
