/* Limits its address space to little more than its threads' stacks need, and starts them. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>

#include "../scenario.h"

enum { SMALL = 64 << 10, LARGE = 4 << 20, GUARD = 4096 };

static sem_t started;

static void* stay(void* unused) {
  sem_post(&started);
  pause();
  return unused;
}

static int start_threads(int wanted, size_t stack_bytes) {
  struct rlimit limit;
  char pages[32];
  FILE* sizes = fopen("/proc/self/statm", "r");
  CHECK(sizes != NULL && fgets(pages, sizeof pages, sizes) != NULL && fclose(sizes) == 0);
  getrlimit(RLIMIT_AS, &limit);
  const rlim_t before = limit.rlim_cur;
  limit.rlim_cur = strtoul(pages, NULL, 10) * getpagesize() + wanted * (stack_bytes + GUARD) * 105 / 100;
  CHECK(setrlimit(RLIMIT_AS, &limit) == 0);

  int count = 0;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  for (pthread_t thread; count < wanted && pthread_create(&thread, &attributes, stay, NULL) == 0; count++)
    sem_wait(&started);
  limit.rlim_cur = before;
  setrlimit(RLIMIT_AS, &limit);
  return count;
}

/* It starts MPI only afterwards, so that no thread of the library changes the address space meanwhile. */
int main(void) {
  sem_init(&started, 0, 0);
  const int small = start_threads(200, SMALL);
  printf("%d small threads, %d large\n", small, start_threads(20, LARGE));
  start();
  return MPI_Finalize();
}
