/* Rank 1 destroys its worker, and rank 0 hears of that through its endpoint's callback. */
#include "../ucp_pair.h"

static void on_error(void* heard, ucp_ep_h endpoint, ucs_status_t status) {
  CHECK(endpoint != NULL);
  *(ucs_status_t*)heard = status;
}

int main(void) {
  const int rank = start();
  start_ucp();
  ucs_status_t heard = UCS_OK;
  ucp_ep_params_t where = address_of(1);
  where.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
  where.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  where.err_handler = (ucp_err_handler_t){on_error, &heard};
  ucp_ep_h endpoint = NULL;
  if (rank == 0)
    CHECK(ucp_ep_create(worker, &where, &endpoint) == UCS_OK &&
          finish(ucp_ep_flush_nbx(endpoint, &kPlain)) == UCS_OK);
  meet();
  if (rank == 1) ucp_worker_destroy(worker);
  MPI_Barrier(MPI_COMM_WORLD);
  while (rank == 0 && heard == UCS_OK) {
    finish(ucp_tag_send_nbx(endpoint, "x", 1, 0, &kPlain));
    ucp_worker_progress(worker);
  }
  return MPI_Finalize();
}
