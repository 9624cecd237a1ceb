/* Rank 2 waits in MPI, where nothing progresses its own worker, and so never answers rank 0's flush. */
#include "../ucp_pair.h"

int main(void) {
  static char memory[REGION_BYTES];
  const int rank = start();
  start_ucp();
  const struct Remote remote = region_of(2, memory);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    finish(ucp_put_nbx(remote.endpoint, "ranktape", 8, remote.address, remote.key, &kPlain)); /* here: put */
    finish(ucp_ep_flush_nbx(remote.endpoint, &kPlain)); /* here: stuck */
  }
  MPI_Barrier(MPI_COMM_WORLD); /* here: cause */
  return MPI_Finalize();
}
