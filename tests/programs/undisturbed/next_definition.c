/* A library that wraps getuid(), and with -DPROGRAM a program that calls it. dlsym() has to see who asks. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#ifdef PROGRAM
int main(void) { printf("%s\n", getuid() == geteuid() ? "found libc's" : "found another"); }
#else
uid_t getuid(void) {
  static int depth;
  uid_t (*next)(void) = (uid_t(*)(void))dlsym(RTLD_NEXT, "getuid");
  return depth++ == 0 ? next() : (uid_t)-1;
}
#endif
