// Reads a rank's script, in the format of program.py, and makes the ordinary MPI calls in it.
#pragma once

#include <mpi.h>
#include <stdio.h>

enum { MAX_RANKS = 8, MAX_COMMS = 64, MAX_REQUESTS = 256, ANY = -1 };
enum { MAX_DATATYPES = 16, MAX_REDUCTIONS = 8, MAX_BUFFERS = 2 + MAX_REQUESTS + MAX_RANKS };

typedef struct {
  char name[48];
  int comm, peer, tag, size, source, created;
  int request_count;
  int requests[MAX_REQUESTS];
  // As in silent/typed_call.py, and 0 where a line ends before them.
  int datatype, target_datatype, reduction, send_buffer, receive_buffer, allocated;
} Call;

// What a call sends, receives or reduces.
typedef struct {
  void* outgoing;
  void* incoming;
  int count;
  MPI_Datatype type;
  MPI_Op op;
} Data;

extern MPI_Comm comms[MAX_COMMS];
extern MPI_Request requests[MAX_REQUESTS];

_Noreturn void fail(const char* problem, const char* subject);

// Opens DIRECTORY/script.RANK, once MPI is initialized.
FILE* open_script(const char* directory);
// Returns 0 at the end of the script.
int read_call(FILE* script, Call* call);

// Ignores what follows a colon or a brace in the call's name.
int is(const Call* call, const char* name);
// Both return 0 if they do not know the call. The first one transfers bytes.
int try_call(const Call* call);
int try_call_with(const Call* call, const Data* data);

// Each rank counts its steps in its own word of DIRECTORY/progress, so that a job can be seen to stand still
// without asking ranktape.
void count_step(void);
