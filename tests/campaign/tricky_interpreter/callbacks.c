// Blocks that run inside an MPI call: in the callbacks of attributes, reductions and generalized requests,
// and in a PMPI tool.

#include <stdatomic.h>

#include "tricky.h"

// From tool.c, if that is linked.
__attribute__((weak)) void run_in_next_call(void (*function)(const void*), const void* argument);

// A callback may be called any number of times, and its block runs at the first.
typedef _Atomic(const Call*) Once;

static void run_once(Once* once) {
  const Call* opener = atomic_exchange(once, NULL);
  if (opener) run_block(opener);
}

static void expect_run(Once* once) {
  const Call* opener = atomic_load(once);
  if (opener) fail("callback was not called", opener->name);
}

static int on_copy(MPI_Comm comm, int key, void* extra, void* value, void* copy, int* is_copied) {
  (void)comm, (void)key, (void)extra, (void)copy;
  run_once(value);
  *is_copied = 0;
  return MPI_SUCCESS;
}

static int on_delete(MPI_Comm comm, int key, void* value, void* extra) {
  (void)comm, (void)key, (void)extra;
  run_once(value);
  return MPI_SUCCESS;
}

static int attach(MPI_Comm comm, MPI_Comm_copy_attr_function* copy, MPI_Comm_delete_attr_function* delete,
                  Once* once) {
  int key = 0;
  MPI_Comm_create_keyval(copy, delete, &key, NULL);
  MPI_Comm_set_attr(comm, key, (void*)once);
  return key;
}

static void run_in_attribute(const Call* call) {
  Once once = call;
  MPI_Comm* comm = &comms[call->comm];
  if (has(call, "dup")) {
    const int key = attach(*comm, on_copy, MPI_COMM_NULL_DELETE_FN, &once);
    MPI_Comm_dup(*comm, &comms[call->created]);
    expect_run(&once);
    MPI_Comm_delete_attr(*comm, key);
    return;
  }
  const int key = attach(*comm, MPI_COMM_NULL_COPY_FN, on_delete, &once);
  has(call, "free") ? MPI_Comm_free(comm) : MPI_Comm_delete_attr(*comm, key);
  expect_run(&once);
}

static Once reduction_block;

static void on_reduce(void* in, void* in_out, int* count, MPI_Datatype* type) {
  (void)in, (void)in_out, (void)count, (void)type;
  run_once(&reduction_block);
}

static void run_in_reduction(const Call* call) {
  static int in, out;
  static MPI_Op operation;
  if (!operation) MPI_Op_create(on_reduce, 1, &operation);
  reduction_block = call;
  if (is(call, "Ireduce_by")) {
    MPI_Ireduce(&in, &out, 1, MPI_INT, operation, call->peer, comms[call->comm],
                &requests[call->requests[0]]);
  } else if (has(call, "local")) {
    MPI_Reduce_local(&in, &out, 1, MPI_INT, operation);
    expect_run(&reduction_block);
  } else {
    MPI_Allreduce(&in, &out, 1, MPI_INT, operation, comms[call->comm]);
    // The library chooses which ranks reduce.
    run_once(&reduction_block);
  }
}

static int on_query(void* once, MPI_Status* status) {
  run_once(once);
  MPI_Status_set_cancelled(status, 0);
  return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int on_free(void* once) { return (void)once, MPI_SUCCESS; }

static int on_cancel(void* once, int is_complete) { return (void)once, (void)is_complete, MPI_SUCCESS; }

static void run_in_request(const Call* call) {
  Once once = call;
  MPI_Request request;
  MPI_Status status;
  MPI_Grequest_start(on_query, on_free, on_cancel, (void*)&once, &request);
  MPI_Grequest_complete(request);
  MPI_Wait(&request, &status);
  expect_run(&once);
}

static void on_tool_call(const void* opener) { run_block(opener); }

int try_callback(const Call* call) {
  if (is(call, "Attribute")) {
    run_in_attribute(call);
  } else if (is(call, "Reduction") || is(call, "Ireduce_by")) {
    run_in_reduction(call);
  } else if (is(call, "Query")) {
    run_in_request(call);
  } else if (is(call, "At_finalize")) {
    static Once once;
    once = call;
    attach(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, on_delete, &once);
  } else if (is(call, "In_tool") && run_in_next_call) {
    run_in_next_call(on_tool_call, call);
  } else {
    return 0;
  }
  return 1;
}
