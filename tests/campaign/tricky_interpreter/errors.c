// Calls that fail, and the ways in which a program goes on afterwards.

#include <alloca.h>
#include <setjmp.h>

#include "tricky.h"

enum { NO_SUCH_ROOT = 99 };

typedef struct {
  const Call* call;
  jmp_buf way_out;
} Expected;

static _Thread_local Expected* expected;

static void on_error(MPI_Comm* comm, int* code, ...) {
  (void)comm;
  Expected* error = expected;
  if (!error) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(*code, text, &length);
    fail("unexpected error", text);
  }
  expected = NULL;
  run_block(error->call);
  if (has(error->call, "throw")) throw_exception();
  if (has(error->call, "jump")) longjmp(error->way_out, 1);
}

static int make_failing_call(const Call* call) {
  MPI_Comm comm = comms[call->comm];
  char bytes[64] = "";
  if (has(call, "receive"))
    return MPI_Recv(bytes, -1, MPI_BYTE, call->peer, call->tag, comm, MPI_STATUS_IGNORE);
  if (has(call, "send")) return MPI_Ssend(bytes, -1, MPI_BYTE, call->peer, call->tag, comm);
  if (has(call, "root")) return MPI_Bcast(bytes, 1, MPI_BYTE, NO_SUCH_ROOT, comm);
  if (has(call, "operation")) return MPI_Allreduce(bytes, bytes + 1, 1, MPI_BYTE, MPI_OP_NULL, comm);
  if (has(call, "truncated"))
    return MPI_Recv(bytes, 1, MPI_BYTE, call->peer, call->tag, comm, MPI_STATUS_IGNORE);
  MPI_File file;
  return MPI_File_open(comm, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
}

// The recorder tells a nested call from a later one by its depth on the stack, so call->size varies that.
static void fail_at_depth(const void* argument) {
  const Call* call = argument;
  volatile char* padding = alloca(call->size + 1);
  padding[0] = 0;
  if (make_failing_call(call) == MPI_SUCCESS) fail("call did not fail", call->name);
}

// No MPI call follows the failed one, so the tape still shows that as the thread's last.
static void fail_into_handler(const Call* call) {
  static MPI_Errhandler handler;
  if (!handler) MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(comms[call->comm], handler);
  Expected error = {.call = call};
  expected = &error;
  if (setjmp(error.way_out) == 0) {
    const int has_thrown = catches_exception(fail_at_depth, call);
    if (has(call, "jump") || has_thrown != has(call, "throw")) fail("call was not left", call->name);
  }
  if (expected) fail("handler was not called", call->name);
}

int try_error(const Call* call) {
  MPI_Comm comm = comms[call->comm];
  if (is(call, "Handle")) {
    fail_into_handler(call);
  } else if (is(call, "Ignore")) {
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    fail_at_depth(call);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
  } else if (is(call, "Uneven_bcast")) {
    // The root's size is smaller than the others'. MPICH may report that, and Open MPI does not.
    char bytes[256] = "";
    if (call->size > (int)sizeof bytes) fail("too large", call->name);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Bcast(bytes, call->size, MPI_BYTE, call->peer, comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
  } else {
    return 0;
  }
  return 1;
}
