#include "calls.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  MAX_SIZE = 512 * 1024,
  BUFFER_SIZE = MAX_RANKS * MAX_SIZE,
  BAD_SCRIPT_STATUS = 99,
};

MPI_Comm comms[MAX_COMMS];
MPI_Request requests[MAX_REQUESTS];
static char* request_buffers[MAX_REQUESTS];
static char outgoing[BUFFER_SIZE];
static _Thread_local char* blocking_buffer;
static int progress;
static int own_rank;

_Noreturn void fail(const char* problem, const char* subject) {
  fprintf(stderr, "interpreter: %s: %s\n", problem, subject);
  exit(BAD_SCRIPT_STATUS);
}

static int to_number(const char* word, int low, int high) {
  char* end = NULL;
  const long value = strtol(word, &end, 10);
  if (*end || value < low || value > high) fail("bad number", word);
  return (int)value;
}

static int next_number(int low, int high) {
  const char* word = strtok(NULL, " \n");
  if (!word) fail("bad script", "short line");
  return to_number(word, low, high);
}

static int optional_number(int high) {
  const char* word = strtok(NULL, " \n");
  return word ? to_number(word, 0, high) : 0;
}

static void parse(char* line, Call* call) {
  const char* name = strtok(line, " \n");
  if (!name) fail("bad script", "empty line");
  snprintf(call->name, sizeof call->name, "%s", name);
  call->comm = next_number(0, MAX_COMMS - 1);
  call->peer = next_number(-MAX_RANKS, MAX_RANKS - 1);
  call->tag = next_number(ANY, INT16_MAX);
  call->size = next_number(0, MAX_SIZE);
  call->source = next_number(0, MAX_RANKS - 1);
  call->created = next_number(0, MAX_COMMS - 1);
  call->request_count = next_number(0, MAX_REQUESTS);
  call->requests[0] = 0;
  for (int i = 0; i < call->request_count; ++i) call->requests[i] = next_number(0, MAX_REQUESTS - 1);
  call->datatype = optional_number(MAX_DATATYPES - 1);
  call->target_datatype = optional_number(MAX_DATATYPES - 1);
  call->reduction = optional_number(MAX_REDUCTIONS - 1);
  call->send_buffer = optional_number(MAX_BUFFERS - 1);
  call->receive_buffer = optional_number(MAX_BUFFERS - 1);
  call->allocated = optional_number(MAX_SIZE);
}

// Pending operations must not share a buffer. Each gets the largest size, so that a mismatched collective
// does not overrun it.
static char* incoming_buffer(const Call* call) {
  char** buffer = call->request_count == 0 ? &blocking_buffer : &request_buffers[call->requests[0]];
  if (!*buffer) *buffer = calloc(1, BUFFER_SIZE);
  if (!*buffer) fail("out of memory", call->name);
  return *buffer;
}

int is(const Call* call, const char* name) {
  const size_t length = strcspn(call->name, ":{");
  return strlen(name) == length && strncmp(call->name, name, length) == 0;
}

static int try_message(const Call* call, const Data* data) {
  MPI_Comm comm = comms[call->comm];
  MPI_Request* request = &requests[call->requests[0]];
  const int peer = call->peer == ANY ? MPI_ANY_SOURCE : call->peer;
  const int tag = call->tag == ANY ? MPI_ANY_TAG : call->tag;
  if (is(call, "Send")) {
    MPI_Send(data->outgoing, data->count, data->type, peer, tag, comm);
  } else if (is(call, "Ssend")) {
    MPI_Ssend(data->outgoing, data->count, data->type, peer, tag, comm);
  } else if (is(call, "Isend")) {
    MPI_Isend(data->outgoing, data->count, data->type, peer, tag, comm, request);
  } else if (is(call, "Issend")) {
    MPI_Issend(data->outgoing, data->count, data->type, peer, tag, comm, request);
  } else if (is(call, "Recv")) {
    MPI_Recv(data->incoming, data->count, data->type, peer, tag, comm, MPI_STATUS_IGNORE);
  } else if (is(call, "Irecv")) {
    MPI_Irecv(data->incoming, data->count, data->type, peer, tag, comm, request);
  } else if (is(call, "Probe")) {
    MPI_Probe(peer, tag, comm, MPI_STATUS_IGNORE);
  } else if (is(call, "Mprobe")) {
    MPI_Message message;
    MPI_Mprobe(peer, tag, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(data->incoming, data->count, data->type, &message, MPI_STATUS_IGNORE);
  } else if (is(call, "Sendrecv")) {
    MPI_Sendrecv(data->outgoing, data->count, data->type, peer, tag, data->incoming, data->count, data->type,
                 call->source, tag, comm, MPI_STATUS_IGNORE);
  } else {
    return 0;
  }
  return 1;
}

static int try_wait(const Call* call) {
  MPI_Request awaited[MAX_REQUESTS];
  MPI_Status statuses[MAX_REQUESTS];
  int index = 0;
  for (int i = 0; i < call->request_count; ++i) awaited[i] = requests[call->requests[i]];
  if (is(call, "Wait")) {
    MPI_Wait(awaited, statuses);
  } else if (is(call, "Waitall")) {
    MPI_Waitall(call->request_count, awaited, statuses);
  } else if (is(call, "Waitany")) {
    MPI_Waitany(call->request_count, awaited, &index, statuses);
  } else {
    return 0;
  }
  for (int i = 0; i < call->request_count; ++i) requests[call->requests[i]] = awaited[i];
  return 1;
}

static int try_communicator(const Call* call) {
  if (is(call, "Comm_dup")) {
    MPI_Comm_dup(comms[call->comm], &comms[call->created]);
  } else if (is(call, "Comm_split")) {
    const int color = call->peer == ANY ? MPI_UNDEFINED : call->peer;
    MPI_Comm_split(comms[call->comm], color, call->tag, &comms[call->created]);
  } else if (is(call, "Comm_free")) {
    MPI_Comm_free(&comms[call->comm]);
  } else {
    return 0;
  }
  return 1;
}

static int try_collective(const Call* call, const Data* data) {
  MPI_Comm comm = comms[call->comm];
  MPI_Request* request = &requests[call->requests[0]];
  const int root = call->peer;
  if (is(call, "Barrier")) {
    MPI_Barrier(comm);
  } else if (is(call, "Bcast")) {
    MPI_Bcast(data->incoming, data->count, data->type, root, comm);
  } else if (is(call, "Scatter")) {
    MPI_Scatter(data->outgoing, data->count, data->type, data->incoming, data->count, data->type, root, comm);
  } else if (is(call, "Gather")) {
    MPI_Gather(data->outgoing, data->count, data->type, data->incoming, data->count, data->type, root, comm);
  } else if (is(call, "Reduce")) {
    MPI_Reduce(data->outgoing, data->incoming, data->count, data->type, data->op, root, comm);
  } else if (is(call, "Allreduce")) {
    MPI_Allreduce(data->outgoing, data->incoming, data->count, data->type, data->op, comm);
  } else if (is(call, "Allgather")) {
    MPI_Allgather(data->outgoing, data->count, data->type, data->incoming, data->count, data->type, comm);
  } else if (is(call, "Alltoall")) {
    MPI_Alltoall(data->outgoing, data->count, data->type, data->incoming, data->count, data->type, comm);
  } else if (is(call, "Ibarrier")) {
    MPI_Ibarrier(comm, request);
  } else if (is(call, "Ibcast")) {
    MPI_Ibcast(data->incoming, data->count, data->type, root, comm, request);
  } else if (is(call, "Ireduce")) {
    MPI_Ireduce(data->outgoing, data->incoming, data->count, data->type, data->op, root, comm, request);
  } else if (is(call, "Iallreduce")) {
    MPI_Iallreduce(data->outgoing, data->incoming, data->count, data->type, data->op, comm, request);
  } else {
    return 0;
  }
  return 1;
}

int try_call_with(const Call* call, const Data* data) {
  return try_message(call, data) || try_wait(call) || try_communicator(call) || try_collective(call, data);
}

int try_call(const Call* call) {
  const Data bytes = {outgoing, incoming_buffer(call), call->size, MPI_BYTE, MPI_BOR};
  return try_call_with(call, &bytes);
}

void count_step(void) {
  static _Atomic uint32_t counter;
  const uint32_t steps = ++counter;
  if (pwrite(progress, &steps, sizeof steps, (off_t)(own_rank * sizeof steps)) < 0) {
    fail("cannot write", "progress");
  }
}

FILE* open_script(const char* directory) {
  MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
  comms[0] = MPI_COMM_WORLD;
  for (int i = 1; i < MAX_COMMS; ++i) comms[i] = MPI_COMM_NULL;
  for (int i = 0; i < MAX_REQUESTS; ++i) requests[i] = MPI_REQUEST_NULL;

  char path[4096];
  snprintf(path, sizeof path, "%s/progress", directory);
  progress = open(path, O_WRONLY | O_CREAT, 0644);
  if (progress < 0) fail("cannot open", path);
  snprintf(path, sizeof path, "%s/script.%d", directory, own_rank);
  FILE* script = fopen(path, "r");
  if (!script) fail("cannot open", path);
  count_step();
  return script;
}

int read_call(FILE* script, Call* call) {
  char line[4096];
  if (!fgets(line, sizeof line, script)) return 0;
  parse(line, call);
  return 1;
}
