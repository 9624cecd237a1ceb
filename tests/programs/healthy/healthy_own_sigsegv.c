/* Uses page faults as safepoints, as managed runtimes do. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

static char* page;
static volatile sig_atomic_t faults;

static void on_fault(int signo, siginfo_t* info, void* context) {
  (void)context;
  if (info->si_addr != page) {
    signal(signo, SIG_DFL);
    return;
  }
  faults++;
  mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  static char handler_stack[1 << 16];
  stack_t alternate = {.ss_sp = handler_stack, .ss_size = sizeof handler_stack};
  sigaltstack(&alternate, NULL);
  struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaction(SIGSEGV, &action, NULL);
  for (int step = 0; step < 50; step++) {
    mprotect(page, 4096, PROT_NONE);
    *(volatile char*)page = 1;
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (faults != 50) MPI_Abort(MPI_COMM_WORLD, 3);
  if (rank == 0) printf("done\n");
  MPI_Finalize();
  return 0;
}
