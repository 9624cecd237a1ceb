#include "stacks/live.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <sstream>
#include <thread>

#include "stacks/python.h"
#include "tape/format/clock.h"
#include "tape/terms/system_calls.h"

namespace ranktape::stacks {
namespace {

constexpr size_t kCopiedPages = 32;  // outer frames hardly change, and are read while the thread runs
constexpr uint64_t kStopLimit = kSecond;
constexpr size_t kArguments = 6;
constexpr int kEventStop = 128;  // PTRACE_EVENT_STOP, which old headers lack

Sample copy_stack(int32_t tid, const tape::Registers& registers) {
  Sample sample{tid, registers, {}};
  tape::StackPage page{registers.dwarf[tape::processor::kStackPointer] / tape::kPage * tape::kPage, {}};
  for (; sample.pages.size() < kCopiedPages && read_memory(tid, page.address, page.bytes);
       page.address += tape::kPage)
    sample.pages.push_back(page);
  return sample;
}

std::optional<Sample> stop_and_copy(int32_t tid, PythonReader& python, const std::function<bool()>& is_safe) {
  if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0 || !is_safe() || ptrace(PTRACE_INTERRUPT, tid, 0, 0) != 0)
    return std::nullopt;
  // WNOWAIT, because reaping a rank that has just died would keep its exit status from the launcher.
  siginfo_t stop{};
  for (const uint64_t deadline = tape::clock_ns() + kStopLimit; stop.si_pid == 0; usleep(100)) {
    if (waitid(P_PID, static_cast<id_t>(tid), &stop, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 ||
        tape::clock_ns() > deadline)
      return std::nullopt;
  }
  std::optional<Sample> sample;
  tape::processor::SavedRegisters registers{};
  iovec into{&registers, sizeof registers};
  if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &into) == 0)
    sample = copy_stack(tid, tape::processor::registers_of(registers));
  if (sample) python.note_stopped(tid);
  // If a signal stopped the thread before our interrupt did, it is meant for the program, so deliver it.
  const bool is_own_stop = stop.si_status >> 8 == kEventStop;
  ptrace(PTRACE_DETACH, tid, 0, is_own_stop ? 0 : stop.si_status);
  return sample;
}

}  // namespace

SystemCall parse_system_call(std::string_view line) {
  std::istringstream fields{std::string(line)};
  SystemCall call;
  if (!(fields >> call.number)) return {};
  for (uint64_t value = 0; fields >> std::hex >> value;) call.arguments.push_back(value);
  if (call.arguments.size() < 2) return {};
  call.registers.pc = call.arguments.back();
  call.registers.dwarf[tape::processor::kStackPointer] = call.arguments[call.arguments.size() - 2];
  call.registers.known = uint64_t{1} << tape::processor::kStackPointer;
  call.arguments.resize(call.number >= 0 ? kArguments : 0);
  return call;
}

int64_t recorded_number(const SystemCall& call) {
  using namespace tape::system_call;
  switch (call.number) {
    case SYS_read: return kRead;
    case SYS_write: return kWrite;
    case SYS_openat: return kOpenat;
    case SYS_futex: return kFutex;
    case SYS_nanosleep: return kNanosleep;
    case SYS_clock_nanosleep: return kClockNanosleep;
    case SYS_wait4: return kWait4;
    case SYS_waitid: return kWaitid;
#ifdef SYS_pause
    case SYS_pause: return kPause;
    case SYS_poll: return kPoll;
    case SYS_ppoll: return kPpoll;
#else
    // There pause() is a poll of nothing, without a timeout.
    case SYS_ppoll: return call.arguments[1] == 0 && call.arguments[2] == 0 ? kPause : kPpoll;
#endif
    default:
      return call.number < 0 || tape::processor::kMachine == EM_X86_64 ? call.number : call.number + kForeign;
  }
}

std::optional<Sample> sample_by_stopping(int32_t tid, PythonReader& python,
                                         const std::function<bool()>& is_safe) {
  // A thread that never stops cannot be detached, and is released only when its tracer exits. So each sample
  // is taken by a new thread.
  std::optional<Sample> sample;
  std::thread([&] { sample = stop_and_copy(tid, python, is_safe); }).join();
  return sample;
}

std::optional<Sample> sample_asleep(int32_t tid, const SystemCall& call) {
  if (call.registers.known == 0) return std::nullopt;
  Sample sample = copy_stack(tid, call.registers);
  return sample.pages.empty() ? std::nullopt : std::optional(std::move(sample));
}

bool survives_stop(const SystemCall& call, std::string_view descriptor) {
  switch (call.number) {
    case SYS_read: return !descriptor.empty() && !descriptor.starts_with("socket:");
    case SYS_futex:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
#ifdef SYS_pause
    case SYS_pause:
    case SYS_poll:
    case SYS_select:
#endif
#ifdef SYS__newselect
    case SYS__newselect:
#endif
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_rt_sigsuspend:
    case SYS_sched_yield:
    case SYS_wait4:
    case SYS_waitid: return true;
    default: return call.number < 0;
  }
}

}  // namespace ranktape::stacks
