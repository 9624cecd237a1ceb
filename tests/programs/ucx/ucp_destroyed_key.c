/* Rank 1 destroys a key and goes on using it: for a get, or, with an argument, by the pointer that it gave.
 */
#include "../ucp_pair.h"

int main(int count, char** arguments) {
  const int rank = start();
  start_ucp();
  const struct Remote remote = region_of(0, NULL);
  if (rank == 1) {
    char* direct = NULL;
    CHECK(ucp_rkey_ptr(remote.key, remote.address, (void**)&direct) == UCS_OK);
    ucp_rkey_destroy(remote.key); /* here: cause */
    if (count > 1) *direct = *arguments[1];
    char byte = 0;
    finish(ucp_get_nbx(remote.endpoint, &byte, 1, remote.address, remote.key, &kPlain));
  }
  meet();
  return MPI_Finalize();
}
