#include "probe/crash/signal_frame.h"

#include <sys/syscall.h>

#include <cstring>

#include "probe/core/recorder.h"

namespace ranktape::probe {
namespace {

constexpr uint64_t kFrameAlignment = 64;  // of the vector registers in a frame
constexpr uint64_t kMaskBytes = 8;        // the kernel's sigset_t

// The kernel does the access, and so fails where the program would fault. As for a signal, it grows the main
// thread's stack.
bool can_write_word(uint64_t address) {
  return syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, address, kMaskBytes) == 0;
}

// The kernel reads the new mask before it refuses the operation.
bool can_read_word(uint64_t address) {
  return syscall(SYS_rt_sigprocmask, -1, address, nullptr, kMaskBytes) != 0 && errno == EINVAL;
}

#if defined(__x86_64__)

uint64_t start_of(const SignalFrame& frame) {
  return reinterpret_cast<uint64_t>(frame.context) - sizeof(void*);
}

void shift_inner_pointers(ucontext_t& context, uint64_t shift) {
  fpregset_t& saved = context.uc_mcontext.fpregs;
  if (saved != nullptr) saved = reinterpret_cast<fpregset_t>(reinterpret_cast<uint64_t>(saved) + shift);
}

#elif defined(__aarch64__)

uint64_t start_of(const SignalFrame& frame) { return reinterpret_cast<uint64_t>(frame.info); }

// Vector registers that do not fit into the context follow it, and one of its records points to them.
void shift_inner_pointers(ucontext_t& context, uint64_t shift) {
  for (unsigned char* at = context.uc_mcontext.__reserved;;) {
    const auto& record = *reinterpret_cast<const _aarch64_ctx*>(at);
    if (record.magic == 0) return;
    if (record.magic == EXTRA_MAGIC) reinterpret_cast<extra_context*>(at)->datap += shift;
    at += record.size;
  }
}

#else

uint64_t start_of(const SignalFrame& frame) {
  return reinterpret_cast<uint64_t>(frame.context) - tape::processor::kSignalContextAt;
}

void shift_inner_pointers(ucontext_t& context, uint64_t shift) {
  const auto move = [&]<typename Saved>(Saved*& saved) {
    if (saved != nullptr) saved = reinterpret_cast<Saved*>(reinterpret_cast<uint64_t>(saved) + shift);
  };
  move(context.uc_mcontext.regs);
  move(context.uc_mcontext.v_regs);
  // This is the state before a memory transaction.
  move(context.uc_link);
  if (context.uc_link != nullptr) shift_inner_pointers(*context.uc_link, shift);
}

#endif

}  // namespace

bool copy_to_interrupted_stack(SignalFrame& frame) {
  const KeepErrno keep_errno;
  const stack_t& alternate = frame.context->uc_stack;
  const uint64_t start = start_of(frame);
  const uint64_t end = reinterpret_cast<uint64_t>(alternate.ss_sp) + alternate.ss_size;
  const uint64_t shift =
      (frame.interrupted_stack_pointer() - tape::processor::kRedZone - end) & ~(kFrameAlignment - 1);
  for (uint64_t at = end - kMaskBytes; at > start; at -= tape::kPage)
    if (!can_write_word(at + shift)) return false;
  if (!can_write_word(start + shift)) return false;
  std::memcpy(reinterpret_cast<void*>(start + shift), reinterpret_cast<void*>(start), end - start);
  frame.info = reinterpret_cast<siginfo_t*>(reinterpret_cast<uint64_t>(frame.info) + shift);
  frame.context = reinterpret_cast<ucontext_t*>(reinterpret_cast<uint64_t>(frame.context) + shift);
  shift_inner_pointers(*frame.context, shift);
  return true;
}

uint64_t frame_fingerprint(uint64_t context, uint64_t interrupted_stack_pointer) {
  constexpr uint64_t kBytes = 896;  // no frame is smaller
  const KeepErrno keep_errno;
  uint64_t hash = 0;
  for (const uint64_t start : {context, (interrupted_stack_pointer - kBytes) & ~(sizeof hash - 1)}) {
    if (!can_read_word(start) || !can_read_word(start + kBytes - kMaskBytes)) continue;
    for (const uint64_t word : std::span(reinterpret_cast<const uint64_t*>(start), kBytes / sizeof hash))
      hash = mix(hash, word);
  }
  return hash;
}

}  // namespace ranktape::probe
