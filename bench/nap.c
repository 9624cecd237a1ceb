/* Preloaded, this makes a rank sleep where its MPI library would spin, so that many jobs fit on a few
 * processors. An idle Open MPI calls sched_yield if told to, and an idle MPICH polls UCX. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

enum { POLLS_BEFORE_A_NAP = 16, NAP_US = 1000 };

static void note_idle_poll(void) {
  static _Thread_local unsigned polls;
  if (++polls % POLLS_BEFORE_A_NAP == 0) usleep(NAP_US);
}

int sched_yield(void) {
  note_idle_poll();
  return 0;
}

unsigned ucp_worker_progress(void* worker) {
  static unsigned (*real)(void*);
  if (!real) real = (unsigned (*)(void*))dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_worker_progress");
  const unsigned events = real(worker);
  if (events == 0) note_idle_poll();
  return events;
}
