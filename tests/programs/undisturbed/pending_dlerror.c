/* Reads the error of a failed dlopen() only after calls that the recorder has not seen before. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "../scenario.h"

static void* do_nothing(void* unused) { return unused; }

int main(void) {
  int value = start();
  pthread_t thread;
  MPI_Datatype pair;
  CHECK(dlopen("/no/such/library.so", RTLD_NOW) == NULL);
  MPI_Type_contiguous(2, MPI_SHORT, &pair);
  MPI_Type_commit(&pair);
  MPI_Bcast(&value, 1, pair, 0, MPI_COMM_WORLD);
  signal(SIGWINCH, SIG_DFL);
  pthread_create(&thread, NULL, do_nothing, NULL);
  pthread_join(thread, NULL);
  const char* error = dlerror();
  MPI_Barrier(MPI_COMM_WORLD); /* the next call of the loader would free the text */
  printf("%.19s\n", error != NULL ? error : "no error");
  MPI_Type_free(&pair);
  return MPI_Finalize();
}
