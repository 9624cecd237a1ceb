/* Every rank waits for SIGUSR1, as a job that checkpoints on it does. */
#include <signal.h>

#include "../handshake.h"

int main(int argc, char** argv) {
  int number = 0;
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  sigprocmask(SIG_BLOCK, &wanted, NULL);
  MPI_Init(&argc, &argv);
  SAY("ready\n");
  sigwait(&wanted, &number);
  SAY("checkpoint\n");
  MPI_Finalize();
  return 0;
}
