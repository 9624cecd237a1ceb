/* Rank 0 starts children in each usual way, and prints how they ended. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "../handshake.h"

static void print_end(const char* what, int status) {
  SAY("%s: %s %d\n", what, WIFEXITED(status) ? "exit" : "signal",
      WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

static void await_child(const char* what) {
  int status = 0;
  wait(&status);
  print_end(what, status);
}

static void start_children(void) {
  SAY("%s\n", waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD ? "no child yet" : "a strange child");
  if (fork() == 0) _exit(3);
  await_child("fork");
  if (fork() == 0) {
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
  }
  await_child("crash");
  if (fork() == 0) _exit(execlp("sh", "sh", "-c", "exit 4", NULL));
  await_child("exec");
  print_end("system", system("echo from a shell; exit 5"));
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (world_rank() == 0) start_children();
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  if (argc > 1) execvp(argv[1], &argv[1]);
  return 0;
}
