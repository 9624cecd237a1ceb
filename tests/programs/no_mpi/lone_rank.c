/* A rank of no library. It does what its argument says, and rank 1 is the odd one. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void compute_for(time_t seconds) {
  for (const time_t end = time(NULL) + seconds; time(NULL) <= end;) continue;
}

int main(int count, char** arguments) {
  const char* what = arguments[count - 1];
  const int is_odd = atoi(getenv("PMI_RANK")) == 1;
  int ends[2];
  if (pipe(ends) != 0) return 2;
  if (strcmp(what, "compute") == 0) return compute_for(2), 0;
  if (strcmp(what, "nap") == 0) return (int)sleep(3);
  if (strcmp(what, "delegate") == 0) {
    if (fork() == 0) execl(arguments[0], arguments[0], "compute", NULL);
    return wait(NULL) < 0;
  }
  if (write(STDOUT_FILENO, "ready\n", 6) < 0) return 2;
  if (is_odd && strcmp(what, "crash") == 0) *(volatile int*)(long)(count - 2) = 1; /* here: crash */
  if (is_odd) return (int)read(ends[0], ends, 1);                                  /* here: cause */
  return pause();
}
