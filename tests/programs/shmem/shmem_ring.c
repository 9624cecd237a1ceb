/* Each PE raises a flag on the next, and waits for its own. The first argument says what PE 1 does wrong. */
#include <shmem.h>
#include <string.h>

static int is_mistake(char** arguments, const char* name) {
  return shmem_my_pe() == 1 && strcmp(arguments[1], name) == 0;
}

int main(int count, char** arguments) {
  if (count != 2) return 1;
  shmem_init();
  char* field = shmem_malloc(is_mistake(arguments, "size") ? 8192 : 4096); /* here: allocation */
  int* flag = shmem_calloc(1, sizeof *flag);
  int next = (shmem_my_pe() + 1) % shmem_n_pes();
  if (is_mistake(arguments, "other")) next = 3;
  if (is_mistake(arguments, "absent")) next = shmem_n_pes();
  shmem_int_p(flag, 1, next); /* here: put */
  shmem_quiet();
  shmem_int_wait_until(flag, SHMEM_CMP_EQ, 1); /* here: wait */
  shmem_barrier_all();
  shmem_free(field);
  shmem_finalize();
  return 0;
}
