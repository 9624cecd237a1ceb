/* Has no MPI of its own. It adopts orphans, loads the plugin that it is given, and tells whether it has a
 * child. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

int main(int count, char** arguments) {
  int is_subreaper = 0;
  prctl(PR_SET_CHILD_SUBREAPER, 1UL);
  if (count < 2 || dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) == NULL) return 1;
  prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
  printf("subreaper %d, %s\n", is_subreaper, waitpid(-1, NULL, WNOHANG) < 0 ? "no child" : "a child");
  return 0;
}
