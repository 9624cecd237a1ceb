/* Rank 1 asks for a connection and never progresses its worker, so the listener of rank 0 hears nothing. */
#include <arpa/inet.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define MUST(call) ((call) == UCS_OK ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(2)))

static ucp_conn_request_h caller;
static void on_connect(ucp_conn_request_h request, void* unused) {
  (void)unused;
  caller = request;
}

int main(int argc, char** argv) {
  int rank;
  ucp_context_h context;
  ucp_worker_h worker;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MUST(ucp_init(&(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG}, NULL,
                &context));
  MUST(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker));
  struct sockaddr_in place = {
      .sin_family = AF_INET, .sin_port = htons(13337), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  ucs_sock_addr_t address = {(struct sockaddr*)&place, sizeof place};
  if (rank == 0) {
    ucp_listener_h listener;
    ucp_listener_params_t how = {
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
        .sockaddr = address,
        .conn_handler = {on_connect, NULL}};
    MUST(ucp_listener_create(worker, &how, &listener));
    MPI_Barrier(MPI_COMM_WORLD);
    while (!caller) ucp_worker_progress(worker); /* here: spin */
    puts("connected");
  } else {
    ucp_ep_h server;
    ucp_ep_params_t how = {.field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
                           .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
                           .sockaddr = address};
    MPI_Barrier(MPI_COMM_WORLD);
    MUST(ucp_ep_create(worker, &how, &server));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
