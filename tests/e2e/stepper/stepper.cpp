// stepper PROGRAM...: takes a stack at each instruction that the program runs between its two SIGUSR1s.
// Prints the places whose stack ends elsewhere than the first one did, and then how many places it tried.
#include <set>

#include "tests/e2e/stepper/tracee.h"

namespace {

using namespace ranktape;

void step_to_mark(pid_t pid) {
  const std::vector<tape::Binary> binaries = binaries_in(pid);
  stacks::Unwinder unwinder(binaries, {pid});
  const auto outermost = [&](const tape::Registers& registers) {
    return unwinder.unwind({pid, registers, {}}).addresses.back();
  };
  const auto name = [&](uint64_t address) {
    const tape::Binary* binary = stacks::binary_at(binaries, address);
    return binary != nullptr ? fmt::format("{}+{:#x}", binary->path, address - binary->low) : "no file";
  };
  const uint64_t entry = outermost(registers_of(pid));
  std::set<uint64_t> tried;
  for (int status = resume(pid, PTRACE_SINGLESTEP, 0); is_before_mark(status);
       status = resume(pid, PTRACE_SINGLESTEP, signal_of(status))) {
    const tape::Registers registers = registers_of(pid);
    if (!tried.insert(registers.pc).second) continue;
    if (const uint64_t last = outermost(registers); last != entry)
      fmt::print("cut short: from {} to {}\n", name(registers.pc), name(last));
  }
  fmt::print("tried {} places\n", tried.size());
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const pid_t pid = start_traced(&arguments[1]);
  if (!run_to_mark(pid)) return 1;
  step_to_mark(pid);
  return resume(pid, PTRACE_DETACH, 0) == 0 ? 0 : 1;
}
