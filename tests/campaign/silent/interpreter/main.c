// interpreter DIRECTORY: makes the MPI calls of a typed program, listed in DIRECTORY/script.RANK.

#include "typed.h"

enum { SELF = MAX_COMMS - 1 };

static int try_persistent(const Call* call, const Data* data) {
  MPI_Comm comm = comms[call->comm];
  MPI_Request* request = &requests[call->requests[0]];
  if (is(call, "Send_init")) {
    MPI_Send_init(data->outgoing, data->count, data->type, call->peer, call->tag, comm, request);
  } else if (is(call, "Recv_init")) {
    MPI_Recv_init(data->incoming, data->count, data->type, call->peer, call->tag, comm, request);
  } else if (is(call, "Start")) {
    MPI_Start(request);
  } else if (is(call, "Request_free")) {
    MPI_Request_free(request);
  } else {
    return 0;
  }
  return 1;
}

static int try_transfer(const Call* call) {
  const Data data = data_of(call);
  return try_call_with(call, &data) || try_persistent(call, &data) || try_window(call, &data) ||
         try_store(call, &data);
}

int main(int argc, char** argv) {
  if (argc != 2) fail("usage", "interpreter DIRECTORY");
  MPI_Init(&argc, &argv);
  FILE* script = open_script(argv[1]);
  comms[SELF] = MPI_COMM_SELF;
  for (Call call; read_call(script, &call); count_step()) {
    if (!try_object(&call) && !try_transfer(&call)) fail("unknown call", call.name);
  }
  fclose(script);
  MPI_Finalize();
  count_step();
  return 0;
}
