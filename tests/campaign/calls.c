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

static int next_number(int low, int high) {
  const char* word = strtok(NULL, " \n");
  if (!word) fail("bad script", "short line");
  char* end = NULL;
  const long value = strtol(word, &end, 10);
  if (*end || value < low || value > high) fail("bad number", word);
  return (int)value;
}

static void parse(char* line, Call* call) {
  const char* name = strtok(line, " \n");
  if (!name) fail("bad script", "empty line");
  snprintf(call->name, sizeof call->name, "%s", name);
  call->comm = next_number(0, MAX_COMMS - 1);
  call->peer = next_number(ANY, MAX_RANKS - 1);
  call->tag = next_number(ANY, INT16_MAX);
  call->size = next_number(0, MAX_SIZE);
  call->source = next_number(0, MAX_RANKS - 1);
  call->created = next_number(0, MAX_COMMS - 1);
  call->request_count = next_number(0, MAX_REQUESTS);
  call->requests[0] = 0;
  for (int i = 0; i < call->request_count; ++i) call->requests[i] = next_number(0, MAX_REQUESTS - 1);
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

static int try_message(const Call* call) {
  MPI_Comm comm = comms[call->comm];
  MPI_Request* request = &requests[call->requests[0]];
  const int peer = call->peer == ANY ? MPI_ANY_SOURCE : call->peer;
  const int tag = call->tag == ANY ? MPI_ANY_TAG : call->tag;
  if (is(call, "Send")) {
    MPI_Send(outgoing, call->size, MPI_BYTE, peer, tag, comm);
  } else if (is(call, "Ssend")) {
    MPI_Ssend(outgoing, call->size, MPI_BYTE, peer, tag, comm);
  } else if (is(call, "Isend")) {
    MPI_Isend(outgoing, call->size, MPI_BYTE, peer, tag, comm, request);
  } else if (is(call, "Issend")) {
    MPI_Issend(outgoing, call->size, MPI_BYTE, peer, tag, comm, request);
  } else if (is(call, "Recv")) {
    MPI_Recv(incoming_buffer(call), call->size, MPI_BYTE, peer, tag, comm, MPI_STATUS_IGNORE);
  } else if (is(call, "Irecv")) {
    MPI_Irecv(incoming_buffer(call), call->size, MPI_BYTE, peer, tag, comm, request);
  } else if (is(call, "Probe")) {
    MPI_Probe(peer, tag, comm, MPI_STATUS_IGNORE);
  } else if (is(call, "Mprobe")) {
    MPI_Message message;
    MPI_Mprobe(peer, tag, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(incoming_buffer(call), call->size, MPI_BYTE, &message, MPI_STATUS_IGNORE);
  } else if (is(call, "Sendrecv")) {
    MPI_Sendrecv(outgoing, call->size, MPI_BYTE, peer, tag, incoming_buffer(call), call->size, MPI_BYTE,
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

static int try_collective(const Call* call) {
  MPI_Comm comm = comms[call->comm];
  MPI_Request* request = &requests[call->requests[0]];
  char* incoming = incoming_buffer(call);
  const int size = call->size;
  const int root = call->peer;
  if (is(call, "Barrier")) {
    MPI_Barrier(comm);
  } else if (is(call, "Bcast")) {
    MPI_Bcast(incoming, size, MPI_BYTE, root, comm);
  } else if (is(call, "Scatter")) {
    MPI_Scatter(outgoing, size, MPI_BYTE, incoming, size, MPI_BYTE, root, comm);
  } else if (is(call, "Gather")) {
    MPI_Gather(outgoing, size, MPI_BYTE, incoming, size, MPI_BYTE, root, comm);
  } else if (is(call, "Reduce")) {
    MPI_Reduce(outgoing, incoming, size, MPI_BYTE, MPI_BOR, root, comm);
  } else if (is(call, "Allreduce")) {
    MPI_Allreduce(outgoing, incoming, size, MPI_BYTE, MPI_BOR, comm);
  } else if (is(call, "Allgather")) {
    MPI_Allgather(outgoing, size, MPI_BYTE, incoming, size, MPI_BYTE, comm);
  } else if (is(call, "Alltoall")) {
    MPI_Alltoall(outgoing, size, MPI_BYTE, incoming, size, MPI_BYTE, comm);
  } else if (is(call, "Ibarrier")) {
    MPI_Ibarrier(comm, request);
  } else if (is(call, "Ibcast")) {
    MPI_Ibcast(incoming, size, MPI_BYTE, root, comm, request);
  } else if (is(call, "Ireduce")) {
    MPI_Ireduce(outgoing, incoming, size, MPI_BYTE, MPI_BOR, root, comm, request);
  } else if (is(call, "Iallreduce")) {
    MPI_Iallreduce(outgoing, incoming, size, MPI_BYTE, MPI_BOR, comm, request);
  } else {
    return 0;
  }
  return 1;
}

int try_call(const Call* call) {
  return try_message(call) || try_wait(call) || try_communicator(call) || try_collective(call);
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
