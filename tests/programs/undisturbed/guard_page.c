/* Every rank faults on purpose and recovers: by repairing the page, and then by a long jump. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "../handshake.h"

enum { kPage = 4096, kRounds = 100 };

static char* page;
static sigjmp_buf recovery;
static volatile sig_atomic_t faults;

static void on_fault(int number, siginfo_t* info, void* context) {
  (void)number;
  (void)context;
  if (info->si_addr != page) _exit(EXIT_FAILURE);
  if (++faults > kRounds) siglongjmp(recovery, 1);
  mprotect(page, kPage, PROT_READ | PROT_WRITE);
}

int main(int argc, char** argv) {
  const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
  struct sigaction seen;
  MPI_Init(&argc, &argv);
  page = mmap(NULL, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaction(SIGSEGV, &action, NULL);
  sigaction(SIGSEGV, NULL, &seen);
  sigsetjmp(recovery, 1);
  while (faults < 2 * kRounds) {
    mprotect(page, kPage, PROT_NONE);
    *(volatile char*)page = 1;
  }
  SAY("%d faults, %s handler\n", faults, seen.sa_sigaction == on_fault ? "own" : "foreign");
  MPI_Finalize();
  return 0;
}
