/* Rank 0 connects to rank 2. With "gone", rank 2 has destroyed its worker by then. */
#include "../ucp_pair.h"

int main(int count, char** arguments) {
  const int rank = start();
  start_ucp();
  const ucp_ep_params_t where = address_of(2);
  if (rank == 2 && count > 1 && strcmp(arguments[1], "gone") == 0) ucp_worker_destroy(worker);
  MPI_Barrier(MPI_COMM_WORLD);
  ucp_ep_h endpoint = NULL;
  if (rank == 0 && ucp_ep_create(worker, &where, &endpoint) != UCS_OK) /* here: cause */
    MPI_Abort(MPI_COMM_WORLD, 3);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
