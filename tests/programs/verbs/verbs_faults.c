/* verbs_faults FAULT [split] [extended] [lookup]: one failure between two RC queue pairs, of two threads or
 * with `split` of two processes. The origin starts first. `extended` uses ibv_wr_* and ibv_start_poll, and
 * `lookup` opens the device through dlvsym. With `shared`, two threads first post to the origin's queue pair
 * at once. The status is 0 whatever the device reports. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <linux/capability.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(2)))

enum {
  SHARED_WRITES = 100,
  PORT = 1,
  GID_INDEX = 1,
  BYTES = 8192,
  WRITABLE = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE
};

static char** words;
static int sockets[2];

static int has(const char* word) {
  for (char** one = words; *one; one++)
    if (strcmp(*one, word) == 0) return 1;
  return 0;
}

struct card {
  uint64_t address;
  uint32_t key, number;
};

struct side {
  int socket;
  struct ibv_context* context;
  struct ibv_pd* domain;
  struct ibv_cq_ex* queue;
  struct ibv_qp* pair;
  struct ibv_mr* region;
  struct card peer;
};

static void swap(const struct side* side, void* bytes, size_t size) {
  MUST(write(side->socket, bytes, size) > 0 && read(side->socket, bytes, size) > 0);
}

static void meet(const struct side* side) { swap(side, &(char){0}, 1); }

static void open_device(struct side* side) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  __typeof__(&ibv_open_device) open =
      has("lookup") ? dlvsym(dlopen("libibverbs.so.1", RTLD_NOW), "ibv_open_device", "IBVERBS_1.1")
                    : ibv_open_device;
  MUST(devices && devices[0] && (side->context = open(devices[0])));
  MUST(side->domain = ibv_alloc_pd(side->context));
}

static void set_up(struct side* side, int rights) {
  const size_t bytes = side->socket == sockets[0] ? 2 * BYTES : BYTES;
  MUST(side->region = ibv_reg_mr(side->domain, calloc(2, BYTES), bytes, rights)); /* here: register */
  MUST(side->queue = ibv_create_cq_ex(side->context, &(struct ibv_cq_init_attr_ex){.cqe = 64}));
  struct ibv_cq* queue = ibv_cq_ex_to_cq(side->queue);
  struct ibv_qp_init_attr_ex wanted = {
      .send_cq = queue,
      .recv_cq = queue,
      .cap = {32, 4, 1, 1, 0},
      .qp_type = IBV_QPT_RC,
      .pd = side->domain,
      .comp_mask = IBV_QP_INIT_ATTR_PD | (has("extended") ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
      .send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE};
  MUST(side->pair = ibv_create_qp_ex(side->context, &wanted));
  side->peer = (struct card){(uintptr_t)side->region->addr, side->region->rkey, side->pair->qp_num};
  swap(side, &side->peer, sizeof side->peer);

  struct ibv_qp_attr to = {
      .qp_state = IBV_QPS_INIT,
      .port_num = PORT,
      .qp_access_flags = WRITABLE,
      .path_mtu = IBV_MTU_1024,
      .dest_qp_num = side->peer.number,
      .min_rnr_timer = 12,
      .timeout = 14,
      .retry_cnt = 3,
      .rnr_retry = has("rnr-hang") ? 7 : 2,
      .ah_attr = {.is_global = 1, .port_num = PORT, .grh = {.sgid_index = GID_INDEX, .hop_limit = 1}}};
  MUST(!ibv_query_gid(side->context, PORT, GID_INDEX, &to.ah_attr.grh.dgid));
  MUST(!ibv_modify_qp(side->pair, &to, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
  to.qp_state = IBV_QPS_RTR;
  MUST(!ibv_modify_qp(side->pair, &to,
                      IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
  to.qp_state = IBV_QPS_RTS;
  MUST(!ibv_modify_qp(side->pair, &to,
                      IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                          IBV_QP_MAX_QP_RD_ATOMIC));
}

/* All requests have the same wr_id, as in many programs. */
static void post(const struct side* side, enum ibv_wr_opcode opcode, uint32_t bytes, unsigned flags) {
  struct ibv_sge part = {(uintptr_t)side->region->addr, bytes, side->region->lkey};
  if (has("extended")) {
    struct ibv_qp_ex* pair = ibv_qp_to_qp_ex(side->pair);
    ibv_wr_start(pair);
    pair->wr_id = 0;
    pair->wr_flags = flags;
    opcode == IBV_WR_SEND ? ibv_wr_send(pair)
                          : ibv_wr_rdma_write(pair, side->peer.key, side->peer.address); /* here: build */
    ibv_wr_set_sge(pair, part.lkey, part.addr, part.length);
    MUST(!ibv_wr_complete(pair));
    return;
  }
  struct ibv_send_wr *bad, request = {.sg_list = &part,
                                      .num_sge = 1,
                                      .opcode = opcode,
                                      .send_flags = flags,
                                      .wr.rdma = {side->peer.address, side->peer.key}};
  MUST(!ibv_post_send(side->pair, &request, &bad)); /* here: post */
}

static const char* complete(const struct side* side) {
  struct ibv_wc completion;
  if (!has("extended")) {
    while (ibv_poll_cq(ibv_cq_ex_to_cq(side->queue), 1, &completion) == 0) usleep(200);
    return ibv_wc_status_str(completion.status);
  }
  while (ibv_start_poll(side->queue, &(struct ibv_poll_cq_attr){0}) != 0) usleep(200);
  completion.status = side->queue->status;
  ibv_end_poll(side->queue);
  return ibv_wc_status_str(completion.status);
}

static void* target(void* unused) {
  struct side side = {.socket = sockets[1]};
  meet(&side);
  open_device(&side);
  set_up(&side, has("no-right") ? IBV_ACCESS_LOCAL_WRITE : WRITABLE);
  struct ibv_sge part = {(uintptr_t)side.region->addr, 64, side.region->lkey};
  struct ibv_recv_wr *bad, receive = {.sg_list = &part, .num_sge = 1};
  if (has("ok") || has("memlock-then-ok")) MUST(!ibv_post_recv(side.pair, &receive, &bad));
  if (has("stale-rkey")) MUST(!ibv_dereg_mr(side.region)); /* here: deregister */
  if (has("peer-gone")) MUST(!ibv_destroy_qp(side.pair));  /* here: destroy */
  meet(&side);
  meet(&side);
  return unused;
}

/* Root may lock any amount. */
static void drop_capabilities(void) {
  struct __user_cap_data_struct none[2] = {{0}};
  MUST(
      !syscall(SYS_capset, &(struct __user_cap_header_struct){.version = _LINUX_CAPABILITY_VERSION_3}, none));
}

static int exceed_locked_memory(const struct side* side) {
  MUST(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){65536, 65536}));
  while (ibv_reg_mr(side->domain, aligned_alloc(4096, 16384), 16384, WRITABLE)) continue; /* here: lock */
  return 0;
}

static void hide_providers(void) {
  MUST(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
       !mount("none", "/etc/libibverbs.d", "tmpfs", 0, NULL));
}

/* Each thread's writes have a size of their own. */
static void* write_in_bursts(void* side) {
  static uint32_t threads;
  const uint32_t bytes = 8 * __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
  for (int i = 0; i < SHARED_WRITES; i++) {
    post(side, IBV_WR_RDMA_WRITE, bytes, IBV_SEND_SIGNALED);
    if (i % 10 == 9)
      for (int done = 0; done < 10; done++) complete(side);
  }
  return NULL;
}

static void write_from_two_threads(struct side* side) {
  pthread_t other;
  MUST(!pthread_create(&other, NULL, write_in_bursts, side));
  write_in_bursts(side);
  MUST(!pthread_join(other, NULL));
}

static void origin(void) {
  struct side side = {.socket = sockets[0]};
  open_device(&side);
  meet(&side);
  set_up(&side, WRITABLE);
  meet(&side);
  if (has("memlock-then-ok")) exceed_locked_memory(&side);
  if (has("shared")) write_from_two_threads(&side);
  const int sends = has("rnr") || has("rnr-hang") || has("peer-gone");
  for (int i = 0; i < 9 && has("unsignalled"); i++) post(&side, IBV_WR_RDMA_WRITE, i == 5 ? BYTES + 3 : 8, 0);
  post(&side, sends ? IBV_WR_SEND : IBV_WR_RDMA_WRITE, sends ? 64 : BYTES + has("overrun"),
       IBV_SEND_SIGNALED);
  post(&side, IBV_WR_SEND, 64, IBV_SEND_SIGNALED);
  for (int i = 0; i < 2; i++) puts(complete(&side));
  meet(&side);
}

int main(int count, char** arguments) {
  words = arguments + (count > 0);
  struct side alone;
  if (has("memlock") || has("memlock-then-ok")) drop_capabilities();
  if (has("no-provider")) hide_providers();
  if (has("memlock") || has("no-provider")) return open_device(&alone), exceed_locked_memory(&alone);
  MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
  pthread_t thread;
  if (!has("split")) MUST(!pthread_create(&thread, NULL, target, NULL));
  if (has("split") && fork() == 0) return target(NULL) != NULL;
  origin();
  return has("split") ? wait(NULL) < 0 : pthread_join(thread, NULL);
}
