// Samples the threads of another process, from outside.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "stacks/unwind.h"

namespace ranktape::stacks {

// A thread's line in its syscall file in procfs.
struct SystemCall {
  int64_t number = -1;  // negative outside a system call
  std::vector<uint64_t> arguments;
  tape::Registers registers{};  // none are known of a running thread
};

SystemCall parse_system_call(std::string_view line);
// As tape/terms/system_calls.h has it.
int64_t recorded_number(const SystemCall& call);

// Stops the thread for as long as copying its stack takes. Returns nothing if ptrace is refused.
// `is_safe` is asked at the last moment, and can call the stop off. The frames of Python are noted meanwhile.
std::optional<Sample> sample_by_stopping(int32_t tid, PythonReader& python,
                                         const std::function<bool()>& is_safe);

// Samples a blocked thread without stopping it. Only its stack pointer and program counter are then known.
std::optional<Sample> sample_asleep(int32_t tid, const SystemCall& call);

// Whether the kernel restarts this system call after a ptrace stop. Other calls return EINTR, which few
// programs expect.
bool survives_stop(const SystemCall& call, std::string_view descriptor);

}  // namespace ranktape::stacks
