/* Rank 1 makes large reads, which a signal or a stop would cut short, until the file "enough" exists. With an
 * argument it blocks all signals first. */
#include <fcntl.h>
#include <signal.h>

#include "../scenario.h"

enum { BYTES = 16 << 20 };

static char block[BYTES];

static int count_short_reads(void) {
  int count = 0;
  const int source = open("/dev/urandom", O_RDONLY);
  puts("reading");
  fflush(stdout);
  while (access("enough", F_OK) != 0) count += read(source, block, BYTES) != BYTES;
  return count;
}

int main(int count, char** arguments) {
  (void)arguments;
  if (start() == 1) {
    sigset_t all;
    sigfillset(&all);
    if (count > 1) sigprocmask(SIG_BLOCK, &all, NULL);
    printf("%d short\n", count_short_reads());
  }
  MPI_Barrier(MPI_COMM_WORLD); /* here: barrier */
  return MPI_Finalize();
}
