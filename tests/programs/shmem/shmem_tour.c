/* A correct program with every way of passing arguments, whose results it checks. With an argument it leaves
 * finalizing to the library. */
#include <assert.h>
#include <shmem.h>

static long lock, ticket, sync[3][SHMEM_SYNC_SIZE], initialized[4] = {1, 2, 3, 4}, large[1 << 14];
static float single;
static double real, total, work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
static long double wide;
static int counter, flag;

static void put_and_get(int next, long* heap) {
  long four[4] = {0};
  shmem_float_p(&single, 1.5F, next);
  shmem_ctx_double_p(SHMEM_CTX_DEFAULT, &real, 2.25, next);
  shmem_longdouble_p(&wide, 3.125L, next);
  shmem_long_iput(heap, initialized, 2, 1, 4, next);
  shmem_putmem_nbi(large, large, sizeof large, next);
  shmem_put64(heap, four, 0, next);
  shmem_quiet();
  shmem_barrier_all();
  for (int i = 0; i < 20; i++)
    assert(shmem_float_g(&single, next) == 1.5F && shmem_double_g(&real, next) == 2.25 &&
           shmem_longdouble_g(&wide, next) == 3.125L);
  shmem_ctx_long_iget(SHMEM_CTX_DEFAULT, four, heap, 1, 2, 2, next);
  assert(four[0] == 1 && four[1] == 2);
}

static void synchronize(int next, int pes) {
  shmem_set_lock(&lock);
  shmem_int_atomic_inc(&counter, 0);
  shmem_clear_lock(&lock);
  shmem_barrier_all(); /* in Open MPI 5, a test of a lock that others contend for can hang them */
  if (shmem_my_pe() == 1 && shmem_test_lock(&lock) == 0) shmem_clear_lock(&lock);
  shmem_barrier_all();
  assert(shmem_int_atomic_fetch(&counter, 0) == pes);
  shmem_fence();
  assert(shmem_long_atomic_compare_swap(&ticket, 0, 9, next) == 0);
  shmem_int_atomic_set(&flag, -5, next);
  shmem_int_wait_until(&flag, SHMEM_CMP_LT, 0);
  assert(shmem_int_test(&flag, SHMEM_CMP_EQ, -5));
}

int main(int count, char** arguments) {
  shmem_init();
  const int me = shmem_my_pe(), pes = shmem_n_pes();
  long* heap = shmem_calloc(64, sizeof *heap);
  for (int i = 0; i < SHMEM_SYNC_SIZE; i++) sync[0][i] = sync[1][i] = sync[2][i] = SHMEM_SYNC_VALUE;
  shmem_barrier_all(); /* Open MPI clears the block after its own barrier */
  put_and_get((me + 1) % pes, heap);
  synchronize((me + 1) % pes, pes);
  shmem_double_sum_to_all(&total, &real, 1, 0, 0, pes, work, sync[0]);
  shmem_alltoalls64(heap + 16, heap, 2, 2, 1, 0, 0, pes, sync[1]);
  if (me % 2 == 0) shmem_broadcast64(heap + 32, initialized, 4, 0, 0, 1, (pes + 1) / 2, sync[2]);
  assert(total == 2.25 * pes && heap[16] == me + 1 && (me != 2 || heap[35] == 4));
  shmem_free(heap);
  if (count == 1 || !arguments[1]) shmem_finalize();
  return 0;
}
