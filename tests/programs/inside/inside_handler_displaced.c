/* Like a managed runtime, it handles faults on a page that it protects. Loading UCX replaces its handler. */
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>

#include "../scenario.h"

enum { PAGE = 1 << 16 };

static char* page;

/* A signal that is raised again tells no address, and is taken for a real crash. */
static void open_page(int number, siginfo_t* info, void* context) {
  (void)context;
  if (info->si_addr == page) return (void)mprotect(page, PAGE, PROT_READ);
  signal(number, SIG_DFL);
  raise(number);
}

int main(void) {
  page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, NULL);
  CHECK(dlopen("libucs.so.0", RTLD_NOW) != NULL);
  start();
  CHECK(*(volatile char*)page == 0); /* here: cause */
  return MPI_Finalize();
}
