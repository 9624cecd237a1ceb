// Runs a program under ptrace. It marks the stretches that are of interest by raising SIGUSR1.
#pragma once

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "stacks/binaries.h"
#include "stacks/unwind.h"
#include "tape/format/processor.h"

namespace ranktape {

// Returns the status as waitpid gives it.
inline int resume(pid_t pid, __ptrace_request how, int signal) {
  int status = 0;
  ptrace(how, pid, 0, signal);
  waitpid(pid, &status, 0);
  return status;
}

inline bool is_before_mark(int status) { return WIFSTOPPED(status) && WSTOPSIG(status) != SIGUSR1; }

// The signal to hand on to the program.
inline int signal_of(int status) { return WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status); }

inline tape::Registers registers_of(pid_t pid) {
  tape::processor::SavedRegisters registers{};
  iovec into{&registers, sizeof registers};
  ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &into);
  return tape::processor::registers_of(registers);
}

inline pid_t start_traced(char** command) {
  const pid_t pid = fork();
  if (pid == 0) {
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execv(command[0], command);
    _exit(127);
  }
  waitpid(pid, nullptr, 0);
  return pid;
}

// False if the program ends first.
inline bool run_to_mark(pid_t pid) {
  int status = resume(pid, PTRACE_CONT, 0);
  while (is_before_mark(status)) status = resume(pid, PTRACE_CONT, signal_of(status));
  return WIFSTOPPED(status);
}

inline std::vector<tape::Binary> binaries_in(pid_t pid) {
  const std::string maps = tape::read_file(fmt::format("/proc/{}/maps", pid)).value_or("");
  return stacks::mapped_binaries(pid, stacks::parse_maps(maps));
}

}  // namespace ranktape
