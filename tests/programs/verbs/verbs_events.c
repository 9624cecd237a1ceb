/* verbs_events FORM [poll]: a process waits for the event of a message between two of its own queue pairs, in
 * ibv_get_cq_event or in poll(). FORM is its mistake, or `slow` for none. */
#include <infiniband/verbs.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(2)))

enum { PORT = 1, GID_INDEX = 1, BYTES = 64 };

static char** words;
static struct ibv_context* context;
static struct ibv_comp_channel* channel;
static struct ibv_cq *sends, *receives;
static struct ibv_qp *sender, *receiver;
static struct ibv_mr* region;

static int has(const char* word) {
  for (char** one = words; *one; one++)
    if (strcmp(*one, word) == 0) return 1;
  return 0;
}

static void connect_pair(struct ibv_qp* pair, const struct ibv_qp* peer) {
  struct ibv_qp_attr to = {
      .qp_state = IBV_QPS_INIT,
      .port_num = PORT,
      .path_mtu = IBV_MTU_1024,
      .dest_qp_num = peer->qp_num,
      .timeout = 18,
      .retry_cnt = 7,
      .ah_attr = {.is_global = 1, .port_num = PORT, .grh = {.sgid_index = GID_INDEX, .hop_limit = 1}}};
  MUST(!ibv_query_gid(context, PORT, GID_INDEX, &to.ah_attr.grh.dgid));
  MUST(!ibv_modify_qp(pair, &to, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
  to.qp_state = IBV_QPS_RTR;
  MUST(!ibv_modify_qp(pair, &to,
                      IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
  to.qp_state = IBV_QPS_RTS;
  MUST(!ibv_modify_qp(pair, &to,
                      IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                          IBV_QP_MAX_QP_RD_ATOMIC));
}

static void set_up(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  struct ibv_pd* domain = NULL;
  MUST(devices && devices[0] && (context = ibv_open_device(devices[0])) && (domain = ibv_alloc_pd(context)));
  MUST(region = ibv_reg_mr(domain, calloc(1, BYTES), BYTES, IBV_ACCESS_LOCAL_WRITE));
  MUST(channel = ibv_create_comp_channel(context));
  MUST((sends = ibv_create_cq(context, 8, NULL, NULL, 0)) &&
       (receives = ibv_create_cq(context, 8, NULL, channel, 0)));
  struct ibv_qp_init_attr wanted = {
      .send_cq = sends, .recv_cq = receives, .cap = {4, 4, 1, 1, 0}, .qp_type = IBV_QPT_RC};
  MUST((sender = ibv_create_qp(domain, &wanted)) && (receiver = ibv_create_qp(domain, &wanted)));
  connect_pair(sender, receiver);
  connect_pair(receiver, sender);
  struct ibv_sge part = {(uintptr_t)region->addr, BYTES, region->lkey};
  struct ibv_recv_wr *bad, receive = {.sg_list = &part, .num_sge = 1};
  for (int i = 0; i < 4; i++) MUST(!ibv_post_recv(receiver, &receive, &bad));
}

/* Returns once the message has arrived. */
static void deliver(void) {
  struct ibv_sge part = {(uintptr_t)region->addr, BYTES, region->lkey};
  struct ibv_send_wr *bad,
      send = {.sg_list = &part, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
  MUST(!ibv_post_send(sender, &send, &bad));
  while (ibv_poll_cq(sends, 1, &(struct ibv_wc){0}) == 0) usleep(200);
}

static void* deliver_late(void* unused) {
  sleep(3);
  deliver();
  return unused;
}

static void arm(void) { MUST(!ibv_req_notify_cq(receives, has("solicited"))); /* here: arm */ }

static int take_completion(void) { return ibv_poll_cq(receives, 1, &(struct ibv_wc){0}); /* here: take */ }

static void* await_event(void* unused) {
  struct ibv_cq* queue;
  if (has("poll")) poll(&(struct pollfd){channel->fd, POLLIN, 0}, 1, -1); /* here: poll */
  MUST(!ibv_get_cq_event(channel, &queue, &unused));                      /* here: event */
  if (!has("unacknowledged")) ibv_ack_cq_events(queue, 1);
  return NULL;
}

/* Draining the send queue is the one asynchronous event that soft-RoCE gives on request. */
static void leave_async_event(void) {
  struct ibv_async_event event;
  MUST(!ibv_modify_qp(sender, &(struct ibv_qp_attr){.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1},
                      IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
  MUST(!ibv_get_async_event(context, &event)); /* here: async */
}

static int leave_connection_event(void) {
  struct rdma_event_channel* events = rdma_create_event_channel();
  struct rdma_cm_id* id;
  struct rdma_cm_event* event;
  struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  MUST(events && !rdma_create_id(events, &id, NULL, RDMA_PS_TCP));
  MUST(!rdma_resolve_addr(id, NULL, (struct sockaddr*)&own, 1000));
  MUST(!rdma_get_cm_event(events, &event)); /* here: connection */
  return rdma_destroy_id(id);
}

int main(int count, char** arguments) {
  pthread_t thread;
  words = arguments + (count > 0);
  set_up();
  if (has("connection")) return leave_connection_event();
  if (has("async")) leave_async_event();
  if (has("late") || has("unemptied")) deliver(), deliver();
  if (!has("unarmed")) arm();
  if (has("unemptied")) take_completion();
  if (has("slow")) MUST(!take_completion() && !pthread_create(&thread, NULL, deliver_late, NULL));
  if (!has("late") && !has("unemptied") && !has("slow") && !has("async")) deliver();
  if (has("stolen")) MUST(!pthread_create(&thread, NULL, await_event, NULL) && !pthread_join(thread, NULL));
  if (!has("async")) await_event(NULL);
  if (has("once")) take_completion(), deliver(), await_event(NULL);
  if (has("slow")) MUST(!pthread_join(thread, NULL));
  MUST(!ibv_destroy_qp(sender) && !ibv_destroy_qp(receiver));
  return ibv_destroy_cq(receives) || ibv_destroy_comp_channel(channel);
}
