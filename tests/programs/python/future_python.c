// Exports what tells an interpreter, with a version that does not exist yet.
#include <stdio.h>
#include <unistd.h>

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096] = "xdebugpy";  // NOLINT(bugprone-reserved-identifier)

int PyEval_EvalCode(void) {
  char letter = 0;
  printf("parked as %d\n", getpid());
  fflush(stdout);
  return (int)read(0, &letter, 1);
}

int main(void) { return PyEval_EvalCode(); }
