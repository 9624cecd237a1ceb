/* Two processes that call libfabric themselves. Pipes carry their addresses and keys, and order them. */
#pragma once

#include <poll.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                  \
  do {                                                                    \
    if (!(condition)) {                                                   \
      fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
      exit(3);                                                            \
    }                                                                     \
  } while (0)

enum { REGION_BYTES = 4096, KEY = 0x51 };

static uint64_t more_capabilities;
static int from_peer, to_peer;
static struct fi_info* info;
static struct fid_fabric* fabric;
static struct fid_domain* domain;
static struct fid_av* addresses;
static struct fid_cq* queue;
static struct fid_cntr* counter;
static struct fid_ep* endpoint;
static fi_addr_t peer;
static char own_name[128];

static inline void tell(const void* bytes, size_t count) {
  CHECK(write(to_peer, bytes, count) == (ssize_t)count);
}

static inline void hear(void* bytes, size_t count) {
  if (read(from_peer, bytes, count) != (ssize_t)count) exit(0);
}

static inline void progress(void) { fi_cq_read(queue, NULL, 0); }

/* Until the provider takes it. */
#define POST(...) \
  for (ssize_t result; (result = (__VA_ARGS__)) != 0; progress()) CHECK(result == -FI_EAGAIN)

/* A barrier during which the provider answers its peer. */
static inline void meet(void) {
  char sign = 0;
  tell(&sign, 1);
  for (struct pollfd ready = {from_peer, POLLIN, 0}; poll(&ready, 1, 1) == 0;) progress();
  hear(&sign, 1);
}

static inline struct fi_info* hints_for(const char* provider) {
  struct fi_info* hints = fi_allocinfo();
  hints->caps = FI_MSG | FI_TAGGED | FI_RMA | more_capabilities;
  hints->mode = FI_CONTEXT;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_PROV_KEY | FI_MR_ALLOCATED;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->fabric_attr->prov_name = strdup(provider);
  return hints;
}

static inline void open_endpoint(const char* provider, int with_counter) {
  const char* node =
      strncmp(provider, "tcp", 3) == 0 || strcmp(provider, "sockets") == 0 ? "127.0.0.1" : NULL;
  if (fi_getinfo(FI_VERSION(1, 17), node, NULL, node ? FI_SOURCE : 0, hints_for(provider), &info) != 0)
    exit(2);
  struct fi_av_attr vector = {.type = FI_AV_TABLE};
  struct fi_cq_attr completions = {.format = FI_CQ_FORMAT_MSG};
  struct fi_cntr_attr counts = {.wait_obj = FI_WAIT_UNSPEC};
  CHECK(fi_fabric(info->fabric_attr, &fabric, NULL) == 0 && fi_domain(fabric, info, &domain, NULL) == 0);
  CHECK(fi_av_open(domain, &vector, &addresses, NULL) == 0 &&
        fi_cq_open(domain, &completions, &queue, NULL) == 0);
  CHECK(fi_endpoint(domain, info, &endpoint, NULL) == 0 && fi_ep_bind(endpoint, &addresses->fid, 0) == 0);
  CHECK(fi_ep_bind(endpoint, &queue->fid, FI_TRANSMIT | FI_RECV) == 0);
  if (with_counter)
    CHECK(fi_cntr_open(domain, &counts, &counter, NULL) == 0 &&
          fi_ep_bind(endpoint, &counter->fid, FI_READ) == 0);
  CHECK(fi_enable(endpoint) == 0);
  size_t bytes = sizeof own_name;
  CHECK(fi_getname(&endpoint->fid, own_name, &bytes) == 0);
}

/* Returns 0 in the parent, which opens its endpoint first, and 1 in the child. */
static inline int start_pair(const char* provider, int with_counter, char* peer_name) {
  int down[2], up[2];
  CHECK(pipe(down) == 0 && pipe(up) == 0);
  const int rank = fork() == 0;
  from_peer = rank ? down[0] : up[0];
  to_peer = rank ? up[1] : down[1];
  close(rank ? down[1] : up[1]);
  if (rank == 1) hear(peer_name, sizeof own_name);
  open_endpoint(provider, with_counter);
  tell(own_name, sizeof own_name);
  if (rank == 0) hear(peer_name, sizeof own_name);
  return rank;
}

static inline void close_endpoint(void) {
  CHECK(fi_close(&endpoint->fid) == 0 && fi_close(&queue->fid) == 0 && fi_close(&addresses->fid) == 0);
  CHECK(counter == NULL || fi_close(&counter->fid) == 0);
  CHECK(fi_close(&domain->fid) == 0 && fi_close(&fabric->fid) == 0);
}
