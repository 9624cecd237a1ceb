// A PMPI tool under which a message on MPI_COMM_WORLD for peer p goes to rank SIZE-1-p. With SWAPS_COMM it
// changes the communicator to do so, and otherwise the peer. With LOOKS_UP it finds MPI's functions by
// dlsym(), and so calls them past the recorder.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>

#ifdef LOOKS_UP
#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#else
#define NEXT(name) P##name
#endif

static MPI_Comm reversed;
static int last_rank;
static _Thread_local void (*task)(const void*);
static _Thread_local const void* task_argument;

void run_in_next_call(void (*function)(const void*), const void* argument) {
  task = function;
  task_argument = argument;
}

static void run_task(void) {
  void (*function)(const void*) = task;
  task = NULL;
  if (function) function(task_argument);
}

#ifdef SWAPS_COMM
#define COMM (comm == MPI_COMM_WORLD ? reversed : comm)
#define PEER(peer) (peer)
#else
#define COMM comm
#define PEER(peer) (comm == MPI_COMM_WORLD && (peer) >= 0 ? last_rank - (peer) : (peer))
#endif

static int start(void) {
  int rank = 0;
  NEXT(MPI_Comm_rank)(MPI_COMM_WORLD, &rank);
  NEXT(MPI_Comm_size)(MPI_COMM_WORLD, &last_rank);
  --last_rank;
  return NEXT(MPI_Comm_split)(MPI_COMM_WORLD, 0, last_rank - rank, &reversed);
}

int MPI_Init(int* argc, char*** argv) { return NEXT(MPI_Init)(argc, argv) || start(); }

int MPI_Init_thread(int* argc, char*** argv, int wanted, int* provided) {
  return NEXT(MPI_Init_thread)(argc, argv, wanted, provided) || start();
}

int MPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler handler) {
  if (comm == MPI_COMM_WORLD) NEXT(MPI_Comm_set_errhandler)(reversed, handler);
  return NEXT(MPI_Comm_set_errhandler)(comm, handler);
}

#define WRAP(name, parameters, ...) \
  int name parameters {             \
    run_task();                     \
    return NEXT(name)(__VA_ARGS__); \
  }
#define MESSAGE void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define ALTERED buffer, count, type, PEER(peer), tag, COMM

WRAP(MPI_Send, (const MESSAGE), ALTERED)
WRAP(MPI_Ssend, (const MESSAGE), ALTERED)
WRAP(MPI_Isend, (const MESSAGE, MPI_Request* request), ALTERED, request)
WRAP(MPI_Issend, (const MESSAGE, MPI_Request* request), ALTERED, request)
WRAP(MPI_Recv, (MESSAGE, MPI_Status* status), ALTERED, status)
WRAP(MPI_Irecv, (MESSAGE, MPI_Request* request), ALTERED, request)
WRAP(MPI_Probe, (int peer, int tag, MPI_Comm comm, MPI_Status* status), PEER(peer), tag, COMM, status)
WRAP(MPI_Mprobe, (int peer, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status), PEER(peer),
     tag, COMM, message, status)
WRAP(MPI_Sendrecv,
     (const void* out, int out_count, MPI_Datatype out_type, int to, int out_tag, MESSAGE,
      MPI_Status* status),
     out, out_count, out_type, PEER(to), out_tag, ALTERED, status)
