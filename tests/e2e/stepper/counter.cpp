// counter PROGRAM...: for each pair of the program's SIGUSR1s, prints how many instructions of libranktape.so
// it runs between them.
#include "tests/e2e/stepper/tracee.h"

int main(int /*count*/, char** arguments) {
  using namespace ranktape;
  const pid_t pid = start_traced(&arguments[1]);
  while (run_to_mark(pid)) {
    const std::vector<tape::Binary> binaries = binaries_in(pid);
    size_t count = 0;
    for (int status = resume(pid, PTRACE_SINGLESTEP, 0); is_before_mark(status);
         status = resume(pid, PTRACE_SINGLESTEP, signal_of(status))) {
      const tape::Binary* binary = stacks::binary_at(binaries, registers_of(pid).pc);
      if (binary != nullptr && binary->path.find("/libranktape.") != std::string::npos) count++;
    }
    fmt::print("{}\n", count);
    std::fflush(stdout);
  }
}
