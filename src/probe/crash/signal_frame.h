// What the kernel puts on a stack to deliver a signal. Everything here is signal-safe.
//
// The recorder's handler starts on the alternate stack, so that it can record a stack overflow. The
// program's handler has to run where it would without the recorder. So the frame is copied to the stack
// that was interrupted, and the thread goes on there as if the kernel had put it there. The alternate stack
// is then free again, whether the handler returns, throws, or leaves by longjmp().
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "tape/format/processor.h"

namespace ranktape::probe {

struct SignalFrame {
  siginfo_t* info;
  ucontext_t* context;

  uint64_t interrupted_stack_pointer() const {
    return tape::processor::registers_of(*context).dwarf[tape::processor::kStackPointer];
  }
};

// Whether the kernel has just switched to the alternate stack, to call the function that this is inlined
// into. It has not if another handler made the call, or if the thread was on that stack already.
[[gnu::always_inline]] inline bool is_fresh_on_alternate_stack(const SignalFrame& frame) {
  const auto context = reinterpret_cast<uint64_t>(frame.context);
  const stack_t& stack = frame.context->uc_stack;
  const auto is_on_it = [&](uint64_t at) {
    return at - reinterpret_cast<uint64_t>(stack.ss_sp) < stack.ss_size;
  };
  return context == reinterpret_cast<uint64_t>(__builtin_dwarf_cfa()) + tape::processor::kSignalContextAt &&
         is_on_it(context) && !is_on_it(frame.interrupted_stack_pointer());
}

// For a fresh frame, which then points to the copy. False if the interrupted stack has no room for it.
bool copy_to_interrupted_stack(SignalFrame& frame);

// A hash of both ends of a frame that is on the interrupted stack. It changes when that part of the stack is
// used for something else.
uint64_t frame_fingerprint(uint64_t context, uint64_t interrupted_stack_pointer);

using FrameFunction = void (*)(int signal, siginfo_t* info, ucontext_t* context, void* argument);

// Leaves the handler that this is inlined into, and enters `function` on the copied frame. When that
// returns, so does the signal.
[[gnu::always_inline, noreturn]] inline void continue_on(const SignalFrame& frame, FrameFunction function,
                                                         int signal, void* argument) {
#if defined(__x86_64__)
  // The return address is just below the context.
  asm volatile("lea -8(%%rdx), %%rsp; jmp *%%rax"
               :
               : "D"(signal), "S"(frame.info), "d"(frame.context), "c"(argument), "a"(function)
               : "memory");
#elif defined(__aarch64__)
  const uint64_t frame_pointer = frame.context->uc_mcontext.regs[tape::processor::kFramePointer];
  const void* return_address = __builtin_return_address(0);
  asm volatile(
      "mov w0, %w0; mov x1, %1; mov x2, %2; mov x3, %3; mov x16, %4; mov x17, %5; mov x30, %6;"
      "mov x29, x17; mov sp, x1; br x16"
      :
      : "r"(signal), "r"(frame.info), "r"(frame.context), "r"(argument), "r"(function), "r"(frame_pointer),
        "r"(return_address)
      : "x0", "x1", "x2", "x3", "x16", "x17", "x30", "memory");
#else
  const uint64_t stack_pointer =
      reinterpret_cast<uint64_t>(frame.context) - tape::processor::kSignalContextAt;
  const void* return_address = __builtin_return_address(0);
  asm volatile("extsw 3, %0; mr 4, %1; mr 5, %2; mr 6, %3; mr 12, %4; mtctr 12; mtlr %5; mr 1, %6; bctr"
               :
               : "r"(signal), "r"(frame.info), "r"(frame.context), "r"(argument), "r"(function),
                 "r"(return_address), "r"(stack_pointer)
               : "r3", "r4", "r5", "r6", "r12", "ctr", "lr", "memory");
#endif
  __builtin_unreachable();
}

}  // namespace ranktape::probe
