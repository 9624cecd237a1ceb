/* As /etc/ld.so.preload of the test hosts, it sets node1's clock an hour back and node2's 15 ms ahead. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* time) {
  static int (*real)(clockid_t, struct timespec*);
  if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
  const int result = real(clock, time);
  char host[64] = "";
  if (clock != CLOCK_REALTIME || gethostname(host, sizeof host) != 0) return result;
  if (strcmp(host, "node1") == 0) time->tv_sec -= 3600;
  if (strcmp(host, "node2") == 0) time->tv_nsec += 15000000;
  if (time->tv_nsec >= 1000000000) time->tv_sec++, time->tv_nsec -= 1000000000;
  return result;
}
