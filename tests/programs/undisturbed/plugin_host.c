/* Loads each plugin that it is given, as Python does, and prints what its solve() gives. */
#include <dlfcn.h>
#include <stdio.h>

int solve(void);

int main(int count, char** arguments) {
#ifdef LINKED
  printf("%d\n", solve());
#endif
  for (int i = 1; i < count; i++) {
    void* plugin = dlopen(arguments[i], RTLD_NOW | RTLD_LOCAL);
    printf("%d\n", ((__typeof__(&solve))dlsym(plugin, "solve"))());
#ifdef UNLOADS
    dlclose(plugin);
#endif
  }
#ifdef LINKED
  return 0;
#else
  return dlsym(RTLD_DEFAULT, "MPI_Abort") != NULL && dlsym(RTLD_DEFAULT, "MPI_Get_version") == NULL;
#endif
}
