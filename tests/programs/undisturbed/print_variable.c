/* Every rank prints the variable that the argument names. */
#include "../handshake.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const char* value = getenv(argv[1]);
  SAY("%s\n", value != NULL ? value : "unset");
  MPI_Finalize();
  return 0;
}
