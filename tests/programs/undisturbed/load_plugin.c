/* Every rank calls the plugin that each argument names. "-" stands for one that is loaded already. */
#include <dlfcn.h>
#include <string.h>

#include "../handshake.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int i = 1; i < argc; i++) {
    void* plugin = dlopen(strcmp(argv[i], "-") == 0 ? NULL : argv[i], RTLD_NOW);
    int (*answer)(void) = plugin != NULL ? (int (*)(void))dlsym(plugin, "plugin_answer") : NULL;
    if (answer == NULL) {
      SAY("%s\n", dlerror());
      continue;
    }
    SAY("answer %d\n", answer());
    dlclose(plugin);
  }
  MPI_Finalize();
  return 0;
}
