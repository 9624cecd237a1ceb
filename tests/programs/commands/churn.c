/* churn N: makes and destroys N threads, communicators, requests and endpoints between them. Prints how many
 * KiB of memory that took after the first tenth. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <ucp/api/ucp.h>

static void* exchange(void* comm) {
  int word = 0;
  MPI_Request request;
  MPI_Isend(&word, 0, MPI_INT, 0, 0, *(MPI_Comm*)comm, &request);
  MPI_Recv(&word, 0, MPI_INT, 0, 0, *(MPI_Comm*)comm, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return NULL;
}

static long peak_memory(void) {
  struct rusage use;
  getrusage(RUSAGE_SELF, &use);
  return use.ru_maxrss;
}

int main(int count, char** arguments) {
  int level = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
  ucp_context_h context = NULL;
  ucp_worker_h worker = NULL;
  ucp_address_t* address = NULL;
  size_t length = 0;
  if (count < 2 ||
      ucp_init(&(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG}, NULL,
               &context) ||
      ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker) ||
      ucp_worker_get_address(worker, &address, &length))
    return 2;
  const long rounds = strtol(arguments[1], NULL, 10) / 4;
  long early = 0;
  for (long round = 0; round < rounds; round++) {
    MPI_Comm comm;
    pthread_t thread;
    ucp_ep_h endpoint = NULL;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    if (pthread_create(&thread, NULL, exchange, &comm) || pthread_join(thread, NULL)) return 3;
    MPI_Comm_free(&comm);
    if (ucp_ep_create(worker,
                      &(ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address},
                      &endpoint))
      return 4;
    void* closing = ucp_ep_close_nbx(endpoint, &(ucp_request_param_t){0});
    while (ucp_worker_progress(worker) != 0 ||
           (UCS_PTR_IS_PTR(closing) && ucp_request_check_status(closing) == UCS_INPROGRESS))
      continue;
    if (UCS_PTR_IS_PTR(closing)) ucp_request_free(closing);
    if (round == rounds / 10) early = peak_memory();
  }
  printf("%ld\n", peak_memory() - early);
  return MPI_Finalize();
}
