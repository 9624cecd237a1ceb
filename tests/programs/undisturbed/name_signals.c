/* Prints the number of each signal that it gets, until SIGTERM. It does not use MPI. */
#include <signal.h>
#include <stdio.h>

int main(void) {
  const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM};
  sigset_t wanted;
  sigemptyset(&wanted);
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) sigaddset(&wanted, numbers[i]);
  sigprocmask(SIG_BLOCK, &wanted, NULL);
  setlinebuf(stdout);
  puts("ready");
  for (int number = 0; number != SIGTERM && sigwait(&wanted, &number) == 0;) printf("signal %d\n", number);
  return 0;
}
