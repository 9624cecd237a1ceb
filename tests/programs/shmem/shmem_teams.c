/* Six PEs work in rows of two and columns of three. With an argument, PE 3 leaves out its column's sum. */
#include "teams.h"

long team_memory[1 << 13];
static int one = 1, sum, token;

int main(int count, char** arguments) {
  (void)arguments;
  shmem_init();
  shmem_team_t row = NULL, column = NULL, ends = NULL;
  shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, NULL, 0, &row, NULL, 0, &column);
  shmem_team_split_strided(column, 0, 2, 2, NULL, 0, &ends);
  if (ends != NULL) {
    shmem_ctx_t context = NULL;
    shmem_team_create_ctx(ends, 0, &context);
    shmem_ctx_int_p(context, &token, 1, 1);
    shmem_team_sync(ends);
    shmem_team_destroy(ends);
  }
  shmem_team_sync(row);
  if (count == 1 || shmem_my_pe() != 3) shmem_int_sum_reduce(column, &sum, &one, 1);
  shmem_team_sync(column); /* here: cause */
  shmem_finalize();
  return sum != 3;
}
