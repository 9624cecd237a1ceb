/* Loads each plugin that it is given, as Python does, and prints what its solve() gives. */
#include <dlfcn.h>
#include <stdio.h>

int solve(void);

int main(int count, char** arguments) {
#ifdef LINKED
  printf("%d\n", solve());
#endif
  for (int i = 1; i < count; i++)
    printf("%d\n", ((__typeof__(&solve))dlsym(dlopen(arguments[i], RTLD_NOW | RTLD_LOCAL), "solve"))());
  return 0;
}
