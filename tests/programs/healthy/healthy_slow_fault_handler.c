/* Two ranks page in memory on demand, and their handlers take long over it. Rank 0 has protected its page,
 * and rank 1 maps its own only once it is touched. */
#include <signal.h>
#include <sys/mman.h>

#include "../scenario.h"

enum { PAGE = 1 << 16, RESERVED = 3 * PAGE };

static char* page;

static void fetch_page(int number) {
  (void)number;
  (void)mmap(page, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  idle(LONG_WAIT_S);
  page[0] = 7;
}

int main(void) {
  const int rank = start();
  page = (char*)mmap(NULL, RESERVED, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
  signal(SIGSEGV, fetch_page);
  if (rank == 1) munmap(page, PAGE);
  CHECK(*(volatile char*)page == 7);
  return MPI_Finalize();
}
