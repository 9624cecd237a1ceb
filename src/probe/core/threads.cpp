#include "probe/core/threads.h"

#include <sys/auxv.h>

#include <csignal>
#include <cstdlib>

#include "base/page_size.h"
#include "probe/core/blocks.h"
#include "probe/core/helper_thread.h"
#include "probe/core/next_function.h"
#include "probe/core/system.h"
#include "probe/tables/lock_free.h"
#include "probe/tables/modules.h"

namespace ranktape::probe {

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState this_thread{};

namespace {

constinit pthread_once_t key_once = PTHREAD_ONCE_INIT;
constinit pthread_key_t exit_key = 0;

stack_t current_signal_stack() {
  stack_t stack{};
  syscall(SYS_sigaltstack, nullptr, &stack);
  return stack;
}

// The size is generous where it costs nothing, because a handler that was installed behind the recorder's
// back may run there too. Under `ulimit -v` or `-d` it comes out of the program's memory, so it is a small
// share of the thread's own stack, and a thread with a small stack gets none.
size_t signal_stack_bytes(size_t stack_bytes) {
  constexpr size_t kUsual = 512 << 10;
  constexpr size_t kLeast = 32 << 10;
  constexpr size_t kShare = 64;
  if (soft_limit(RLIMIT_AS) == RLIM_INFINITY && soft_limit(RLIMIT_DATA) == RLIM_INFINITY) return kUsual;
  return stack_bytes == 0 || stack_bytes >= kShare * kLeast ? kLeast : 0;
}

void leave_thread(void* /*unused*/) {
  const KeepErrno keep_errno;
  give_up_blocks();
  if (this_thread.entry != nullptr) {
    *this_thread.entry = {.tid = this_thread.entry->tid};
    withdraw(*this_thread.entry);
  }
  this_thread.entry = nullptr;
  unprotect_thread();
  if (is_recorded_process() && thread_id() == recorder.pid) note_main_thread_exit();
}

void call_at_thread_exit() {
  pthread_once(&key_once, [] { pthread_key_create(&exit_key, leave_thread); });
  pthread_setspecific(exit_key, &this_thread);
}

tape::Thread* take_entry() {
  for (tape::Thread& entry : recorder.tape.threads) {
    if (tape::load(entry.tid) != 0 || !claim<uint64_t>(entry.tid, 0, static_cast<uint64_t>(thread_id())))
      continue;
    entry.of_runtime = this_thread.of_runtime;
    uint32_t& used = recorder.tape.control->threads_used;
    const auto needed = static_cast<uint32_t>(&entry - recorder.tape.threads.data() + 1);
    for (uint32_t before = 0; (before = tape::load(used)) < needed;) claim(used, before, needed);
    return &entry;
  }
  note_loss(tape::Loss::threads);
  return nullptr;
}

struct Birth {
  ThreadRoutine routine;
  void* argument;
  size_t stack_bytes;
  bool of_runtime;
};

// Cancellation unwinds through this frame, so it must not be noexcept or hold anything.
void* begin_thread(void* argument) {
  const Birth birth = *static_cast<Birth*>(argument);
  unmap_raw(argument, sizeof birth);
  protect_thread(birth.stack_bytes);
  // Under `ulimit -s unlimited` the limit does not tell what a thread gets, which is at least this.
  constexpr size_t kLeastDefaultStack = 2 << 20;
  this_thread.stack_top = reinterpret_cast<uint64_t>(__builtin_dwarf_cfa());
  this_thread.stack_bytes = birth.stack_bytes != RLIM_INFINITY ? birth.stack_bytes : kLeastDefaultStack;
  if (birth.of_runtime) enter_runtime_thread();
  return birth.routine(birth.argument);
}

}  // namespace

void protect_thread(size_t stack_bytes) {
  const KeepErrno keep_errno;
  if (this_thread.stack_anchor != 0) return;
  this_thread.stack_anchor = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
  if (thread_id() == getpid()) {
    constexpr uint64_t kLargestStack = uint64_t{64} << 30;
    // The kernel puts these bytes above the first thread's frames.
    this_thread.stack_top = getauxval(AT_RANDOM);
    this_thread.stack_bytes = std::min<uint64_t>(soft_limit(RLIMIT_STACK), kLargestStack);
  }
  call_at_thread_exit();
  const size_t bytes = signal_stack_bytes(stack_bytes);
  auto* guard = bytes != 0 ? static_cast<std::byte*>(map_anonymous(page_bytes() + bytes)) : nullptr;
  if (guard == nullptr) return;
  mprotect(guard, page_bytes(), PROT_NONE);
  this_thread.signal_stack = {guard + page_bytes(), 0, bytes};
  use_signal_stack_if_none();
}

void unprotect_thread() {
  const stack_t own = this_thread.signal_stack;
  const stack_t none{nullptr, SS_DISABLE, 0};
  // The kernel refuses while a handler is running on it.
  if (is_own_signal_stack(current_signal_stack()) && syscall(SYS_sigaltstack, &none, nullptr) != 0) return;
  this_thread.signal_stack = {};
  this_thread.stack_anchor = 0;
  if (own.ss_sp != nullptr)
    unmap_raw(static_cast<std::byte*>(own.ss_sp) - page_bytes(), page_bytes() + own.ss_size);
}

void use_signal_stack_if_none() {
  if (this_thread.signal_stack.ss_sp != nullptr && (current_signal_stack().ss_flags & SS_DISABLE) != 0)
    syscall(SYS_sigaltstack, &this_thread.signal_stack, nullptr);
}

void enter_runtime_thread() {
  this_thread.of_runtime = true;
  this_thread.entry = take_entry();
}

void note_program_code(tape::Thread& thread, uint64_t site) {
  if (thread.of_runtime == 0 || is_runtime_code(site)) return;
  thread.of_runtime = this_thread.of_runtime = false;
  recorder.threaded = true;
}

tape::Thread* attach_thread() {
  if (!start()) return nullptr;
  const KeepErrno keep_errno;
  if (!is_recorded_process()) return nullptr;
  protect_thread();
  call_at_thread_exit();
  this_thread.entry = take_entry();
  if (this_thread.entry != nullptr) take_first_block();
  if (claim<uint8_t>(recorder.tape.process->has_called, 0, 1)) {
    start_helper_thread();
  } else {
    recorder.threaded = true;
  }
  return this_thread.entry;
}

int create_thread(pthread_t* thread, const pthread_attr_t* attributes, ThreadRoutine routine,
                  void* argument) {
  const auto real = RANKTAPE_REAL(pthread_create);
  // Not malloc: a free() in the new thread would give it an arena that it might never have needed.
  auto* birth = is_on() ? static_cast<Birth*>(map_anonymous(sizeof(Birth))) : nullptr;
  if (birth == nullptr) return real(thread, attributes, routine, argument);
  size_t stack_bytes = soft_limit(RLIMIT_STACK);
  if (attributes != nullptr) pthread_attr_getstacksize(attributes, &stack_bytes);
  // Where it is started tells nothing: a callback inside an MPI call may start the program's OpenMP threads.
  const auto code = reinterpret_cast<uint64_t>(routine);
  scan_modules_for(code);
  *birth = {routine, argument, stack_bytes, is_runtime_code(code)};
  const int error = real(thread, attributes, begin_thread, birth);
  if (error != 0) unmap_raw(birth, sizeof *birth);
  return error;
}

}  // namespace ranktape::probe
