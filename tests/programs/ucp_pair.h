/* UCP, called directly. MPI only carries the addresses and keys, and orders the ranks. */
#pragma once

#include <string.h>
#include <ucp/api/ucp.h>

#include "scenario.h"

enum { REGION_BYTES = 4096, BLOB_BYTES = 4096 };

static ucp_context_h context;
static ucp_worker_h worker;
static const ucp_request_param_t kPlain;

static inline void start_ucp(void) {
  const ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features = UCP_FEATURE_RMA | UCP_FEATURE_TAG};
  const ucp_worker_params_t defaults = {0};
  CHECK(ucp_init(&features, NULL, &context) == UCS_OK);
  CHECK(ucp_worker_create(context, &defaults, &worker) == UCS_OK);
}

/* A barrier during which the worker answers its peers. */
static inline void meet(void) {
  MPI_Request request;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; !done; MPI_Test(&request, &done, MPI_STATUS_IGNORE))
    if (worker != NULL) ucp_worker_progress(worker);
}

static inline ucs_status_t finish(ucs_status_ptr_t request) {
  if (!UCS_PTR_IS_PTR(request)) return UCS_PTR_STATUS(request);
  ucs_status_t status = UCS_INPROGRESS;
  while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) ucp_worker_progress(worker);
  ucp_request_free(request);
  return status;
}

/* Gives all ranks the bytes of `root`, until the next call. */
static inline void* shared_by(int root, const void* bytes, size_t count) {
  static char blob[BLOB_BYTES];
  CHECK(count <= sizeof blob);
  if (count != 0) memcpy(blob, bytes, count);
  MPI_Bcast(blob, sizeof blob, MPI_CHAR, root, MPI_COMM_WORLD);
  return blob;
}

static inline ucp_ep_params_t address_of(int rank) {
  ucp_address_t* address = NULL;
  size_t bytes = 0;
  CHECK(ucp_worker_get_address(worker, &address, &bytes) == UCS_OK);
  return (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                           .address = shared_by(rank, address, bytes)};
}

/* A region of the target's, and an endpoint and a key for it on every rank. */
struct Remote {
  ucp_ep_h endpoint;
  ucp_rkey_h key;
  uint64_t address;
  ucp_mem_h own;
};

/* With no `memory`, UCX allocates shared memory. */
static inline struct Remote region_of(int target, void* memory) {
  struct Remote remote = {0};
  const ucp_ep_params_t where = address_of(target);
  CHECK(ucp_ep_create(worker, &where, &remote.endpoint) == UCS_OK);
  const ucp_mem_map_params_t region = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                     UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                     UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                       .address = memory,
                                       .length = REGION_BYTES,
                                       .flags = memory == NULL ? UCP_MEM_MAP_ALLOCATE : 0};
  ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
  void* packed = NULL;
  size_t bytes = 0;
  CHECK(ucp_mem_map(context, &region, &remote.own) == UCS_OK && ucp_mem_query(remote.own, &mapped) == UCS_OK);
  CHECK(ucp_rkey_pack(context, remote.own, &packed, &bytes) == UCS_OK);
  CHECK(ucp_ep_rkey_unpack(remote.endpoint, shared_by(target, packed, bytes), &remote.key) == UCS_OK);
  remote.address = (uintptr_t)(memory != NULL ? memory : mapped.address);
  MPI_Bcast(&remote.address, 1, MPI_UINT64_T, target, MPI_COMM_WORLD);
  CHECK(finish(ucp_worker_flush_nbx(worker, &kPlain)) == UCS_OK);
  meet();
  return remote;
}
