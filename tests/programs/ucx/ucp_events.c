/* ucp_events FORM [epoll | select | timed | wait | spin]: rank 1 waits on a worker of its own for a message
 * of rank 0's, by default in poll(). FORM is its mistake, or `slow` for none. Built with WITHOUT_MPI, the
 * ranks are a parent and its child. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : (fprintf(stderr, "not %s\n", #condition), abort()))

enum { TAG = 0x107, ID = 3, ADDRESS_BYTES = 4096 };

static char** words;
static int rank, descriptor, epoll_set;
static ucp_worker_h worker;
static ucp_ep_h endpoint;
static const ucp_request_param_t kPlain;
static long message;
static volatile int is_handled;

static int has(const char* word) {
  for (char** one = words; *one; one++)
    if (strcmp(*one, word) == 0) return 1;
  return 0;
}

#ifdef WITHOUT_MPI
static int sockets[2];

static void swap(void* bytes, int size) {
  MUST(write(sockets[rank], bytes, size) == size && recv(sockets[rank], bytes, size, MSG_WAITALL) == size);
}

/* Ranks are numbered in the order of their first calls, so the child waits for its parent's. */
static void join(void) {
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
  rank = fork() == 0;
  if (rank == 1) swap(&(char){0}, 1);
}

static void after_first_call(void) {
  if (rank == 0) swap(&(char){0}, 1);
}

static int leave(void) { return rank == 0 && wait(NULL) < 0; }
#else
#include <mpi.h>

static void swap(void* bytes, int size) {
  MPI_Sendrecv_replace(bytes, size, MPI_BYTE, !rank, 0, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void join(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
}

static void after_first_call(void) {}
static int leave(void) { return MPI_Finalize(); }
#endif

static void meet(void) { swap(&(char){0}, 1); }

static int is_open(void* request) {
  return UCS_PTR_IS_PTR(request) && ucp_request_check_status(request) == UCS_INPROGRESS;
}

static void finish(void* request) {
  while (is_open(request)) ucp_worker_progress(worker);
  if (UCS_PTR_IS_PTR(request)) ucp_request_free(request);
}

static void drain(void) {
  while (ucp_worker_progress(worker) != 0) continue; /* here: drain */
}

/* Afterwards the worker is armed, and its descriptor is not readable. */
static void settle(void) {
  do drain();
  while (ucp_worker_arm(worker) == UCS_ERR_BUSY || poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, 0) != 0);
}

static void connect_workers(void) {
  ucp_context_h context;
  ucp_address_t* address;
  size_t bytes;
  static char peer[ADDRESS_BYTES];
  const ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features = UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
  const ucp_worker_params_t shared = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  MUST(ucp_init(&features, NULL, &context) == UCS_OK &&
       ucp_worker_create(context, &shared, &worker) == UCS_OK);
  after_first_call();
  MUST(ucp_worker_get_address(worker, &address, &bytes) == UCS_OK && bytes <= sizeof peer);
  swap(memcpy(peer, address, bytes), sizeof peer);
  const ucp_ep_params_t where = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (void*)peer};
  MUST(ucp_ep_create(worker, &where, &endpoint) == UCS_OK &&
       ucp_worker_get_efd(worker, &descriptor) == UCS_OK);
  epoll_set = epoll_create1(0);
  MUST(epoll_ctl(epoll_set, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN | EPOLLET}) ==
       0);
  /* A first message each way completes the connection. Its event uses up the arming. */
  settle();
  meet();
  void* greeting = ucp_tag_recv_nbx(worker, &message, sizeof message, 1, -1, &kPlain);
  finish(ucp_tag_send_nbx(endpoint, &(long){0}, sizeof(long), 1, &kPlain));
  finish(greeting);
  meet();
  drain();
  epoll_wait(epoll_set, &(struct epoll_event){0}, 1, 0);
  meet();
}

static void sleep_once(void) {
  fd_set set;
  FD_ZERO(&set);
  FD_SET(descriptor, &set);
  if (has("wait")) {
    ucp_worker_wait(worker); /* here: wait */
  } else if (has("epoll")) {
    epoll_wait(epoll_set, &(struct epoll_event){0}, 1, -1); /* here: epoll */
  } else if (has("select")) {
    select(descriptor + 1, &set, NULL, NULL, NULL); /* here: select */
  } else if (!has("spin")) {
    poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, has("timed") ? 20 : -1); /* here: poll */
  }
}

/* The right way to wait. */
static void await(void* request) {
  for (;;) {
    drain();
    if (request != NULL ? !is_open(request) : is_handled) return;
    if (has("wait") || has("spin") || ucp_worker_arm(worker) == UCS_OK) sleep_once();
  }
}

static void free_request(void* request, ucs_status_t status, ucp_tag_recv_info_t* about) {
  (void)status, (void)about;
  ucp_request_free(request);
}

static void* post_receive(void) {
  const ucp_datatype_t bytes = ucp_dt_make_contig(1);
  if (has("callback"))
    return ucp_tag_recv_nb(worker, &message, sizeof message, bytes, TAG, -1, free_request); /* here: older */
  return ucp_tag_recv_nbx(worker, &message, sizeof message, TAG, 0xfff, &kPlain); /* here: receive */
}

static ucs_status_t on_message(void* argument, const void* header, size_t header_bytes, void* data,
                               size_t bytes, const ucp_am_recv_param_t* about) {
  (void)argument, (void)header, (void)header_bytes, (void)data, (void)bytes, (void)about;
  is_handled = 1;
  return UCS_OK;
}

static void set_handler(void) {
  const ucp_am_handler_param_t handler = {
      .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB,
      .id = ID,
      .cb = on_message};
  MUST(ucp_worker_set_am_recv_handler(worker, &handler) == UCS_OK); /* here: handler */
}

static void send_message(void) {
  meet();
  if (has("slow")) sleep(3);
  if (has("active")) {
    const unsigned id = ID + has("wrong-id");
    finish(ucp_am_send_nbx(endpoint, id, NULL, 0, &message, sizeof message, &kPlain)); /* here: active */
  } else if (!has("never-sent")) {
    finish(ucp_tag_send_nbx(endpoint, &message, sizeof message, TAG + has("wrong-tag"), &kPlain));
  }
  if (has("early")) meet();
}

/* With `early`, the message has been sent when this returns. */
static void let_peer_send(void) {
  meet();
  if (has("early")) meet();
}

static void* take_message(void* request) {
  let_peer_send();
  while (ucp_worker_progress(worker) == 0) continue; /* here: thief */
  settle();
  return request;
}

static void receive_message(void) {
  ucp_tag_recv_info_t about;
  if (has("active")) {
    if (has("late-handler")) let_peer_send(), settle();
    set_handler();
    if (!has("late-handler")) let_peer_send();
    return await(NULL);
  }
  if (has("finished") || has("arrived")) {
    MUST(ucp_tag_probe_nb(worker, TAG, -1, 0, &about) == NULL); /* here: probe */
    let_peer_send();
    settle();
    if (has("finished")) post_receive();
    for (;;) sleep_once();
  }
  void* request = post_receive();
  if (has("stolen")) {
    pthread_t thief;
    MUST(pthread_create(&thief, NULL, take_message, NULL) == 0 && pthread_join(thief, NULL) == 0);
    for (;;) sleep_once();
  }
  let_peer_send();
  if (has("unchecked")) {
    settle();
    for (;;) sleep_once();
  }
  if (has("busy")) MUST(ucp_worker_arm(worker) == UCS_ERR_BUSY);             /* here: arm */
  while (has("retried") && ucp_worker_arm(worker) == UCS_ERR_BUSY) continue; /* here: retry */
  while (has("undrained") && is_open(request)) sleep_once();
  while ((has("busy") || has("unarmed")) && is_open(request)) sleep_once(), drain();
  await(request);
}

int main(int count, char** arguments) {
  words = arguments + (count > 0);
  join();
  connect_workers();
  rank == 0 ? send_message() : receive_message();
  meet();
  return leave();
}
