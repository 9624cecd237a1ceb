/* Rank 0 puts eight bytes at the offset in the first argument, into a region of rank 2. With a second
 * argument, rank 2 has withdrawn the region by then. */
#include "../ucp_pair.h"

int main(int count, char** arguments) {
  static _Alignas(4096) char memory[2 * REGION_BYTES];
  const int rank = start();
  start_ucp();
  const struct Remote remote = region_of(2, memory);
  if (rank == 2 && count > 2) ucp_mem_unmap(context, remote.own); /* here: withdrawal */
  meet();
  if (rank == 0) {
    const uint64_t address = remote.address + atol(arguments[1]);
    finish(ucp_put_nbx(remote.endpoint, "ranktape", 8, address, remote.key, &kPlain)); /* here: cause */
    finish(ucp_ep_flush_nbx(remote.endpoint, &kPlain));
  }
  meet();
  return MPI_Finalize();
}
