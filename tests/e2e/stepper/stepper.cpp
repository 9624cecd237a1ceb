// stepper PROGRAM...: takes a stack at each instruction that the program runs between its two SIGUSR1s.
// Prints the places whose stack ends elsewhere than the first one did, and then how many places it tried.
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <set>

#include "stacks/binaries.h"
#include "stacks/unwind.h"
#include "tape/format/processor.h"

namespace {

using namespace ranktape;

// Returns the status as waitpid gives it.
int resume(pid_t pid, __ptrace_request how, int signal) {
  int status = 0;
  ptrace(how, pid, 0, signal);
  waitpid(pid, &status, 0);
  return status;
}

bool is_before_mark(int status) { return WIFSTOPPED(status) && WSTOPSIG(status) != SIGUSR1; }

// The signal to hand on to the program.
int signal_of(int status) { return WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status); }

tape::Registers registers_of(pid_t pid) {
  user_regs_struct registers{};
  iovec into{&registers, sizeof registers};
  ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &into);
  return tape::processor::registers_of(registers);
}

void step_to_mark(pid_t pid) {
  const std::string maps = tape::read_file(fmt::format("/proc/{}/maps", pid)).value_or("");
  const std::vector<tape::Binary> binaries = stacks::mapped_binaries(pid, stacks::parse_maps(maps));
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
  const pid_t pid = fork();
  if (pid == 0) {
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execv(arguments[1], &arguments[1]);
    _exit(127);
  }
  int status = 0;
  waitpid(pid, &status, 0);
  while (is_before_mark(status)) status = resume(pid, PTRACE_CONT, signal_of(status));
  if (!WIFSTOPPED(status)) return 1;
  step_to_mark(pid);
  return resume(pid, PTRACE_DETACH, 0) == 0 ? 0 : 1;
}
