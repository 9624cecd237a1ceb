/* The last PE passes memory that is not symmetric: as pSync, or with an argument, as the dest of a put. */
#include <shmem.h>
#include <stdlib.h>

static long shared_sync[SHMEM_BARRIER_SYNC_SIZE];

int main(int count, char** arguments) {
  shmem_init();
  const int is_last = shmem_my_pe() == shmem_n_pes() - 1;
  long local = 0;
  long* sync = is_last && count == 1 ? malloc(sizeof shared_sync) : shared_sync;
  for (int i = 0; i < SHMEM_BARRIER_SYNC_SIZE; i++) sync[i] = SHMEM_SYNC_VALUE;
  shmem_barrier_all();
  if (is_last && count > 1) shmem_long_p(&local, *arguments[1], 0); /* here: put */
  shmem_barrier(0, 0, shmem_n_pes(), sync);                         /* here: cause */
  shmem_finalize();
  return 0;
}
