/* Uses those functions of the C library that the recorder wraps, and then becomes `echo`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

static sigjmp_buf back;

static void jump_back(int number) { siglongjmp(back, number); }
static void* look_up(void* name) { return dlsym(RTLD_DEFAULT, name); }

int main(void) {
  pthread_t thread;
  void* found = NULL;
  signal(SIGUSR1, jump_back);
  if (sigsetjmp(back, 1) == 0) return raise(SIGUSR1), 1;
  if (pthread_create(&thread, NULL, look_up, "getpid") != 0 || pthread_join(thread, &found) != 0 ||
      found == NULL)
    return 2;
  if (look_up("MPI_Init") != NULL || dlclose(dlopen(NULL, RTLD_NOW)) != 0) return 3;
  return execvp("echo", (char*[]){"echo", "all went well", NULL});
}
