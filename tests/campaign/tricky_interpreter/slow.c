// Slow phases, of call->size milliseconds. The file "slow" exists during one, and tells job.py that the ranks
// need no processor time.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "tricky.h"

enum { MILLION = 1000000, PAUSE_AFTER_MS = 150 };

static long long now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000LL + time.tv_nsec / MILLION;
}

static struct timespec time_of(long long ms) { return (struct timespec){ms / 1000, ms % 1000 * MILLION}; }

static void wait_until(const Call* call, long long end_ms) {
  const struct timespec end = time_of(end_ms);
  for (long long left = 0; (left = end_ms - now_ms()) > 0;) {
    if (has(call, "poll")) {
      poll(NULL, 0, (int)left);
    } else if (has(call, "condition")) {
      pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
      pthread_cond_t never = PTHREAD_COND_INITIALIZER;
      pthread_mutex_lock(&mutex);
      pthread_cond_clockwait(&never, &mutex, CLOCK_MONOTONIC, &end);
      pthread_mutex_unlock(&mutex);
    } else if (!has(call, "compute")) {
      clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
    }
  }
}

static void be_slow(const Call* call) {
  close(creat("slow", 0644));
  wait_until(call, now_ms() + call->size);
  unlink("slow");
}

static const Call* pause_call;

static void on_timer(int signal) {
  (void)signal;
  const int error = errno;
  be_slow(pause_call);
  errno = error;
}

// The thread stops for a while in the midst of its block, which is one MPI call. That looks like a transfer
// of gigabytes, and costs nothing.
static void pause_in_block(const Call* call) {
  pause_call = call;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART}, NULL);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM};
  event._sigev_un._tid = gettid();
  timer_t timer;
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) fail("cannot make a timer", strerror(errno));
  timer_settime(timer, 0, &(struct itimerspec){.it_value = time_of(PAUSE_AFTER_MS)}, NULL);
  run_block(call);
  timer_delete(timer);
}

int try_slow(const Call* call) {
  if (is(call, "Slow")) {
    be_slow(call);
  } else if (is(call, "Pause")) {
    pause_in_block(call);
  } else if (is(call, "Nap")) {
    wait_until(call, now_ms() + call->size);
  } else {
    return 0;
  }
  return 1;
}
