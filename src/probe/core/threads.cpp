#include "probe/core/threads.h"

#include <csignal>
#include <cstdlib>

#include "probe/core/helper_thread.h"
#include "probe/core/next_function.h"
#include "probe/core/system.h"
#include "probe/tables/lock_free.h"
#include "probe/tables/modules.h"

namespace ranktape::probe {

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState this_thread{};

namespace {

// The program's own handlers run here too, and those that print backtraces are not frugal.
constexpr size_t kSignalStackBytes = 512 << 10;

constinit pthread_once_t key_once = PTHREAD_ONCE_INIT;
constinit pthread_key_t exit_key = 0;

void release_signal_stack() {
  if (this_thread.signal_stack == nullptr) return;
  stack_t current{};
  sigaltstack(nullptr, &current);
  const stack_t none{nullptr, SS_DISABLE, 0};
  if (current.ss_sp == this_thread.signal_stack + tape::kPage && sigaltstack(&none, nullptr) != 0) return;
  unmap_raw(this_thread.signal_stack, kSignalStackBytes);
  this_thread.signal_stack = nullptr;
}

void leave_thread(void* /*unused*/) {
  const KeepErrno keep_errno;
  if (this_thread.ring != nullptr) tape::store(this_thread.ring->taken, false);
  if (this_thread.entry != nullptr) {
    *this_thread.entry = {.tid = this_thread.entry->tid};
    withdraw(*this_thread.entry);
  }
  this_thread.ring = nullptr;
  this_thread.entry = nullptr;
  release_signal_stack();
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

Ring* take_ring() {
  for (Ring& ring : recorder.tape.thread_rings)
    if (claim(ring.taken, false, true)) return &ring;
  return nullptr;
}

struct Birth {
  ThreadRoutine routine;
  void* argument;
  bool of_runtime;
};

// Cancellation unwinds through this frame, so it must not be noexcept or hold anything.
void* begin_thread(void* argument) {
  const Birth birth = *static_cast<Birth*>(argument);
  unmap_raw(argument, sizeof birth);
  protect_thread();
  if (birth.of_runtime) enter_runtime_thread();
  return birth.routine(birth.argument);
}

}  // namespace

void protect_thread() {
  const KeepErrno keep_errno;
  if (this_thread.stack_anchor != 0) return;
  this_thread.stack_anchor = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
  call_at_thread_exit();
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
  this_thread.signal_stack = static_cast<std::byte*>(map_anonymous(kSignalStackBytes));
  if (this_thread.signal_stack == nullptr) return;
  mprotect(this_thread.signal_stack, tape::kPage, PROT_NONE);
  stack = {this_thread.signal_stack + tape::kPage, 0, kSignalStackBytes - tape::kPage};
  sigaltstack(&stack, nullptr);
}

void enter_runtime_thread() {
  this_thread.of_runtime = true;
  this_thread.entry = take_entry();
}

tape::Thread* attach_thread() {
  if (!start()) return nullptr;
  const KeepErrno keep_errno;
  if (!is_recorded_process()) return nullptr;
  protect_thread();
  call_at_thread_exit();
  this_thread.entry = take_entry();
  if (this_thread.entry != nullptr) this_thread.ring = take_ring();
  if (claim<uint8_t>(recorder.tape.process->has_called, 0, 1)) {
    start_helper_thread();
  } else {
    recorder.threaded = true;
  }
  return this_thread.entry;
}

int create_thread(pthread_t* thread, const pthread_attr_t* attributes, ThreadRoutine routine, void* argument,
                  uint64_t site) {
  const auto real = RANKTAPE_REAL(pthread_create);
  // Not malloc: a free() in the new thread would give it an arena that it might never have needed.
  auto* birth = is_on() ? static_cast<Birth*>(map_anonymous(sizeof(Birth))) : nullptr;
  if (birth == nullptr) return real(thread, attributes, routine, argument);
  *birth = {routine, argument,
            this_thread.of_runtime || this_thread.outer_frame != 0 || is_runtime_code(site)};
  const int error = real(thread, attributes, begin_thread, birth);
  if (error != 0) unmap_raw(birth, sizeof *birth);
  return error;
}

}  // namespace ranktape::probe
