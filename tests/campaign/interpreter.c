// interpreter DIRECTORY: makes the MPI calls listed in DIRECTORY/script.RANK.

#include "calls.h"

int main(int argc, char** argv) {
  if (argc != 2) fail("usage", "interpreter DIRECTORY");
  MPI_Init(&argc, &argv);
  FILE* script = open_script(argv[1]);
  for (Call call; read_call(script, &call); count_step()) {
    if (!try_call(&call)) fail("unknown call", call.name);
  }
  fclose(script);
  MPI_Finalize();
  count_step();
  return 0;
}
