/* PE 1 waits for `ready` to reach 3. PE 2 raises it as often as the first argument says. With a second
 * argument PE 1 polls. */
#include <shmem.h>
#include <stdlib.h>

static int ready;

int main(int count, char** arguments) {
  shmem_init();
  for (int i = 0; shmem_my_pe() == 2 && i < atoi(arguments[1]); i++)
    shmem_int_atomic_inc(&ready, 1); /* here: cause */
  if (shmem_my_pe() == 1) {
    while (count > 2 && !shmem_int_test(&ready, SHMEM_CMP_GE, 3)) continue;
    shmem_int_wait_until(&ready, SHMEM_CMP_GE, 3); /* here: wait */
  }
  shmem_barrier_all();
  shmem_finalize();
  return 0;
}
