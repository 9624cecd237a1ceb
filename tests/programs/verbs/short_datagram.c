/* A UD receive that is as long as the payload, and has no room for the routing header. */
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(x) ((x) ? (void)0 : (perror(#x), exit(2)))
enum { PAYLOAD = 1024, QKEY = 0x1111, GID = 1 };
static char memory[2][PAYLOAD];

int main(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  MUST(devices && devices[0]);
  struct ibv_context* device = ibv_open_device(devices[0]);
  struct ibv_pd* pd = ibv_alloc_pd(device);
  struct ibv_cq* cq = ibv_create_cq(device, 16, NULL, NULL, 0);
  struct ibv_mr* mr = ibv_reg_mr(pd, memory, sizeof memory, IBV_ACCESS_LOCAL_WRITE);
  struct ibv_qp* qp[2];
  for (int i = 0; i < 2; i++) {
    MUST(qp[i] = ibv_create_qp(
             pd, &(struct ibv_qp_init_attr){
                     .send_cq = cq, .recv_cq = cq, .cap = {4, 4, 1, 1}, .qp_type = IBV_QPT_UD}));
    struct ibv_qp_attr a = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY};
    MUST(!ibv_modify_qp(qp[i], &a, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
    a.qp_state = IBV_QPS_RTR;
    MUST(!ibv_modify_qp(qp[i], &a, IBV_QP_STATE));
    a.qp_state = IBV_QPS_RTS;
    MUST(!ibv_modify_qp(qp[i], &a, IBV_QP_STATE | IBV_QP_SQ_PSN));
  }
  struct ibv_ah_attr route = {.is_global = 1, .port_num = 1, .grh = {.sgid_index = GID, .hop_limit = 1}};
  MUST(!ibv_query_gid(device, 1, GID, &route.grh.dgid));
  struct ibv_ah* ah = ibv_create_ah(pd, &route);
  MUST(ah);
  struct ibv_sge in = {(uintptr_t)memory[1], PAYLOAD, mr->lkey},
                 out = {(uintptr_t)memory[0], PAYLOAD, mr->lkey};
  struct ibv_recv_wr receive = {.wr_id = 1, .sg_list = &in, .num_sge = 1}, *bad_receive;
  MUST(!ibv_post_recv(qp[1], &receive, &bad_receive)); /* here: receive */
  struct ibv_send_wr send = {.wr_id = 2,
                             .sg_list = &out,
                             .num_sge = 1,
                             .opcode = IBV_WR_SEND,
                             .wr.ud = {ah, qp[1]->qp_num, QKEY}},
                     *bad_send;
  MUST(!ibv_post_send(qp[0], &send, &bad_send));
  struct ibv_wc done;
  while (ibv_poll_cq(cq, 1, &done) == 0) continue;
  if (done.status != IBV_WC_SUCCESS) fprintf(stderr, "completion with status %d\n", done.status), exit(1);
  return 0;
}
