#include "probe/core/helper_thread.h"

#include <sys/prctl.h>

#include <cstdlib>
#include <cstring>

#include "probe/core/next_function.h"
#include "probe/core/system.h"
#include "probe/core/threads.h"
#include "probe/crash/signals.h"
#include "probe/crash/stack_copy.h"
#include "probe/tables/lock_free.h"
#include "tape/format/sampling.h"

namespace ranktape::probe {
namespace {

constexpr uint64_t kSampleLimit = 500 * kMillisecond;
constexpr uint64_t kKernelTimeLimit = 100 * kMillisecond;  // for a thread that hardly leaves the kernel
constexpr uint64_t kRunningCheck = 10 * kMillisecond;
constexpr uint64_t kLastThreadCheck = 20 * kMillisecond;
constexpr size_t kStackBytes = 256 << 10;

constinit bool main_has_exited = false;
constinit int32_t sampled_thread = 0;  // whose handler may still write the answer
constinit uint32_t samples_done = 0;
constinit BypassCheck bypass_check = nullptr;
constinit robust_list_head robust_head{};
constinit robust_list robust_entry{};

// Has the kernel mark `life`, and wake the watcher, when this thread dies with its process.
void own_life_word(uint32_t& life) {
  robust_entry.next = &robust_head.list;
  robust_head.list.next = &robust_entry;
  robust_head.futex_offset = reinterpret_cast<intptr_t>(&life) - reinterpret_cast<intptr_t>(&robust_entry);
  if (syscall(SYS_set_robust_list, &robust_head, sizeof robust_head) == 0)
    __atomic_fetch_or(&life, static_cast<uint32_t>(thread_id()), __ATOMIC_SEQ_CST);
}

// Signal-safe.
void on_sample_signal(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const KeepErrno keep_errno;
  if (!is_recorded_process() || !claim(sampled_thread, thread_id(), 0)) return;
  tape::Registers& registers = recorder.tape.control->registers;
  registers = tape::processor::registers_of(*static_cast<ucontext_t*>(context));
  copy_stack(registers, this_thread.stack_anchor, recorder.tape.sample_stack);
  tape::serve_ticket(samples_done, samples_done + 1);
}

// A real-time signal that the program does not use and the thread does not block, or zero.
int sample_signal(int32_t tid) {
  std::array<char, 64> path;
  std::array<char, 4096> status;
  format_into(path, "/proc/self/task/%d/status", tid);
  const char* blocked_line = strstr(read_into(path.data(), status).data(), "SigBlk:");
  const uint64_t blocked =
      blocked_line != nullptr ? strtoull(blocked_line + strlen("SigBlk:"), nullptr, 16) : 0;
  for (int signal = SIGRTMAX - 2; signal > SIGRTMAX - 8; signal--)
    if (((blocked >> (signal - 1)) & 1) == 0 && borrow_signal(signal, on_sample_signal)) return signal;
  return 0;
}

bool is_running(int32_t tid) {
  std::array<char, 64> path;
  std::array<char, 256> status;
  format_into(path, "/proc/self/task/%d/stat", tid);
  return read_into(path.data(), status).find(") R ") != std::string_view::npos;
}

// The kernel's ids for the clocks that count one thread's time on a processor.
enum class ThreadClock : uint32_t { outside_kernel = 5, all = 6 };

clockid_t clock_of(int32_t tid, ThreadClock clock) {
  return static_cast<clockid_t>(~static_cast<uint32_t>(tid) << 3 | static_cast<uint32_t>(clock));
}

uint64_t processor_ns(int32_t tid) {
  timespec time{};
  clock_gettime(clock_of(tid, ThreadClock::all), &time);
  return tape::to_ns(time);
}

// A signal that arrives during a system call can cut a large read or write short. This timer counts only time
// outside the kernel, so it sends its signal while the thread is in no system call.
void signal_outside_kernel(int32_t tid, int signal, uint32_t ticket) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = signal;
  event._sigev_un._tid = tid;
  int timer = 0;
  if (syscall(SYS_timer_create, clock_of(tid, ThreadClock::outside_kernel), &event, &timer) != 0) return;
  const itimerspec at_once{{}, {0, 1}};
  syscall(SYS_timer_settime, timer, 0, &at_once, nullptr);
  const uint64_t deadline = tape::clock_ns() + kSampleLimit;
  const uint64_t enough = processor_ns(tid) + kKernelTimeLimit;
  while (!tape::await_ticket(samples_done, ticket, kRunningCheck) && is_running(tid) &&
         processor_ns(tid) < enough && tape::clock_ns() < deadline) {
  }
  syscall(SYS_timer_delete, timer);
}

void signal_now(int32_t tid, int signal, uint32_t ticket) {
  if (syscall(SYS_tgkill, recorder.pid, tid, signal) == 0)
    tape::await_ticket(samples_done, ticket, kSampleLimit);
}

void sample_by_signal(int32_t tid, void (*send)(int32_t tid, int signal, uint32_t ticket)) {
  const int signal = sample_signal(tid);
  if (signal == 0) return;
  const uint32_t ticket = tape::load(samples_done) + 1;
  tape::store(sampled_thread, tid);
  send(tid, signal, ticket);
  // If the handler has begun after all, let it finish its answer.
  if (!claim(sampled_thread, tid, 0)) tape::await_ticket(samples_done, ticket, kSampleLimit);
}

// A signal would cut a sleep or a poll short. So a thread that is blocked in the program's own code is left
// alone. The kernel tells its stack pointer and program counter, at the end of `line`.
void sample(tape::Control& control, int32_t tid, std::string_view line) {
  control.registers = {};
  const size_t last = line.rfind(" 0x");
  if (tape::runs_only_library(recorder.tape.threads, recorder.tape.descriptors, *recorder.tape.process,
                              tid)) {
    sample_by_signal(tid, signal_now);
  } else if (last == std::string_view::npos && is_running(tid)) {
    sample_by_signal(tid, signal_outside_kernel);
  }
  if (control.registers.known != 0 || last == std::string_view::npos || last == 0) return;
  control.registers.pc = strtoull(&line[last], nullptr, 16);
  control.registers.dwarf[tape::processor::kStackPointer] =
      strtoull(&line[line.rfind(" 0x", last - 1)], nullptr, 16);
  control.registers.known = uint64_t{1} << tape::processor::kStackPointer;
  copy_stack(control.registers, 0, recorder.tape.sample_stack);
}

void look_for_doubts() {
  tape::Process& process = *recorder.tape.process;
  process.handles_signals = program_awaits_signals();
  if (bypass_check != nullptr) bypass_check();
  tape::store(process.lost[static_cast<size_t>(tape::Loss::unchecked)], 0);
}

void answer(tape::Control& control) {
  if (control.question == tape::Question::doubts) return look_for_doubts();
  const int32_t tid = control.tid;
  std::array<char, 64> path;
  format_into(path, "/proc/self/task/%d/syscall", tid);
  const std::string_view line = read_into(path.data(), control.system_call);
  if (control.question == tape::Question::stack) sample(control, tid, line);
}

void* accompany(void* /*unused*/) {
  tape::Control& control = *recorder.tape.control;
  prctl(PR_SET_NAME, "ranktape");
  enter_runtime_thread();
  own_life_word(control.life);
  // This thread must not keep the process alive. A main thread that has exited stays listed, as a zombie.
  while (!tape::load(main_has_exited) || count_names("/proc/self/task") > 2) {
    const uint32_t asked = tape::load(control.question_asked);
    if (asked != control.question_done) {
      answer(control);
      tape::serve_ticket(control.question_done, asked);
    }
    tape::futex_wait(control.question_asked, asked, tape::load(main_has_exited) ? kLastThreadCheck : 0);
  }
  return nullptr;
}

}  // namespace

void start_helper_thread() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  // A program's thread-local variables come out of the stack, and may not fit a small one.
  if (pthread_t thread{}; RANKTAPE_REAL(pthread_create)(&thread, &attributes, accompany, nullptr) == EINVAL &&
                          RANKTAPE_REAL(pthread_create)(&thread, nullptr, accompany, nullptr) == 0)
    pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
}

void set_bypass_check(BypassCheck check) { bypass_check = check; }

void note_main_thread_exit() {
  tape::store(main_has_exited, true);
  tape::Control& control = *recorder.tape.control;
  __atomic_add_fetch(&control.question_asked, 1, __ATOMIC_SEQ_CST);
  tape::futex_wake(control.question_asked);
}

}  // namespace ranktape::probe
