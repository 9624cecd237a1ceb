/* PE 0 puts into the static data of PE 2, which has to take that in itself, and sleeps. */
#include <fcntl.h>
#include <shmem.h>
#include <unistd.h>

static long cell;

int main(void) {
  shmem_init();
  if (shmem_my_pe() == 0) shmem_long_p(&cell, 1, 2);
  shmem_barrier_all();
  if (shmem_my_pe() == 2) {
    close(creat("asleep", 0600));
    pause(); /* here: cause */
  } else if (shmem_my_pe() == 0) {
    while (access("asleep", F_OK) != 0) usleep(1000);
    shmem_long_p(&cell, 2, 2);
    shmem_quiet(); /* here: stuck */
  }
  shmem_barrier_all();
  shmem_finalize();
  return 0;
}
