/* crash KIND [thread | handler | early-handler | PLUGIN]: rank 1 crashes while rank 0 waits for it.
 * If there is a gate, rank 1 passes it first. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "../handshake.h"

enum { kPage = 4096, kBlocks = 64, kBlockBytes = 5000 };

static int* volatile wild = (int*)0x1234560;
static volatile int zero = 0;
static const char* detail = "";

static void write_wildly(void) { *wild = 1; /* here: segv */ }

static void read_past_file(void) {
  volatile char* page = mmap(NULL, kPage, PROT_READ, MAP_SHARED, fileno(tmpfile()), 0);
  SAY("address %p\n", (void*)page);
  zero = page[0]; /* here: bus */
}

static void give_up(void) { abort(); /* here: abrt */ }

static void divide(void) { zero = kPage / zero; /* here: fpe */ }

static void trap(void) { __builtin_trap(); /* here: ill */ }

static void call_wildly(void) { ((void (*)(void))wild)(); /* here: pointer */ }

static void call_null(void) {
  void (*volatile function)(void) = NULL;
  function(); /* here: null */
}

static void recurse(void) {
  volatile char frame[kPage];
  frame[0] = 0;
  if (zero == 0) recurse();
  zero = frame[0];
}

/* Spoils the links of a free block, so that malloc faults while it holds its lock. */
static void corrupt_heap(void) {
  int** blocks[kBlocks];
  for (int i = 0; i < kBlocks; i++) blocks[i] = malloc(kBlockBytes);
  int** volatile freed = blocks[kBlocks - 2];
  free(freed);
  freed[0] = freed[1] = wild;
  free(malloc(kBlockBytes + kPage)); /* here: malloc */
}

static void load_plugin(void) { dlopen(detail, RTLD_NOW); /* here: constructor */ }

static const struct {
  const char* name;
  void (*crash)(void);
} kKinds[] = {
    {"segv", write_wildly},
    {"bus", read_past_file},
    {"abrt", give_up},
    {"fpe", divide},
    {"ill", trap},
    {"pointer", call_wildly},
    {"null", call_null},
    {"overflow", recurse},
    {"malloc", corrupt_heap},
    {"constructor", load_plugin},
};

static void* crash(void* kind) {
  for (size_t i = 0; i < sizeof kKinds / sizeof *kKinds; i++)
    if (strcmp(kind, kKinds[i].name) == 0) kKinds[i].crash();
  return NULL;
}

/* Raises the signal again, as the handlers of Open MPI and UCX do. The second signal has no address. */
static void on_fault(int number, siginfo_t* info, void* context) {
  (void)context;
  dprintf(STDOUT_FILENO, "handler saw %p\n", info->si_addr);
  signal(number, SIG_DFL);
  raise(number);
}

int main(int argc, char** argv) {
  int value = 0;
  if (argc > 2) detail = argv[2];
  const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
  if (strcmp(detail, "early-handler") == 0) sigaction(SIGSEGV, &action, NULL);
  MPI_Init(&argc, &argv);
  if (strcmp(detail, "handler") == 0) sigaction(SIGSEGV, &action, NULL);
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank() == 0) {
    MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: recv */
  } else {
    pthread_t thread;
    if (access("gate", F_OK) == 0) pass_gate();
    if (strcmp(detail, "thread") != 0) crash(argv[1]);
    if (pthread_create(&thread, NULL, crash, argv[1]) == 0) pthread_join(thread, NULL);
  }
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}
