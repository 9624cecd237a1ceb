// The numbered buffers that a script sends from, receives into and stores to.

#include <stdlib.h>

#include "typed.h"

// Holds the largest transfer in the sparsest datatype, so that a mismatched collective does not overrun it.
enum { BUFFER_SIZE = 2 * 1024 * 1024 };

static char* allocate(int size) {
  char* memory = calloc(1, size);
  if (!memory) fail("out of memory", "buffer");
  return memory;
}

static char* buffer(int number) {
  static char* buffers[MAX_BUFFERS];
  if (!buffers[number]) buffers[number] = allocate(BUFFER_SIZE);
  return buffers[number];
}

Data data_of(const Call* call) {
  MPI_Datatype type = datatype(call->datatype);
  Data data = {buffer(call->send_buffer), buffer(call->receive_buffer), 0, type, reduction(call->reduction)};
  if (call->size > 0) data.count = count_of(call->size, type);
  // Never freed, as the call may complete at any later time.
  if (call->allocated > 0) data.outgoing = data.incoming = allocate(call->allocated);
  return data;
}

int try_store(const Call* call, const Data* data) {
  if (!is(call, "Store")) return 0;
  ++((unsigned char*)data->outgoing)[call->size];
  return 1;
}
