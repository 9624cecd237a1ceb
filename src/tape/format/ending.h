// How a process ended, and what it shares with its watcher.
#pragma once

#include "tape/format/process.h"

namespace ranktape::tape {

struct Registers {
  uint64_t pc;
  uint64_t known;                  // a bit for each entry of `dwarf` that is valid
  std::array<uint64_t, 32> dwarf;  // by processor::dwarf_number()
};

enum class EndingKind : uint8_t { none, fault, terminated, abort, error_handler, exit };

enum class EndingState : uint8_t {
  final,
  in_handler,  // the program's handler was entered, and may yet recover
  returned,    // the handler returned, so the fault was repaired unless the process dies of it
};

struct Ending {
  static constexpr uint64_t kHandlerDepth = 1 << 20;  // stack assumed for a handler with no signal stack

  uint64_t time;  // zero until the process begins to end
  uint64_t address;
  uint64_t stack_anchor;  // an address in the stack that the thread began on
  uint64_t handler_low;   // the stack pointer is in this range for as long as the handler runs
  uint64_t handler_high;
  uint64_t activity;
  uint64_t site;
  Registers registers;
  int32_t tid;
  int32_t signal;
  int32_t code;
  int32_t sender;
  int32_t status;  // of exit or MPI_Abort, or an MPI error code
  uint32_t descriptors;
  Call call;
  EndingKind kind;
  EndingState state;
  Phase phase;
  uint8_t may_be_repaired;   // the program seems to have provoked the fault, so its handler may take its time
  uint8_t stack_register;    // which of `registers` is the stack pointer. Zero stands for that of x86-64
  uint8_t was_making_frame;  // `address` is where the stack pointer was going
  std::array<char, 256> message;
  uint64_t descriptor_limit;
  uint32_t mappings;
  uint32_t mapping_limit;
  uint64_t displacing_handler;  // a library's, which got the signal and had replaced one of the program's

  unsigned stack_pointer_at() const { return stack_register != 0 ? stack_register % 32U : 7; }
};

struct StackPage {
  uint64_t address;
  std::array<std::byte, kPage> bytes;
};

enum class Question : uint32_t { system_call, stack, doubts };

// The futex words and mailbox that a process shares with its watcher.
struct Control {
  // A robust futex that the recorder's thread owns, so that the kernel marks it when the process dies.
  // The watcher sleeps on it. A live process wakes the watcher by clearing FUTEX_WAITERS and waking the
  // futex: see ring_doorbell().
  uint32_t life;
  uint32_t capture_asked;  // by a process that is about to end
  uint32_t capture_done;
  uint32_t question_asked;  // by the watcher
  uint32_t question_done;
  Question question;
  int32_t tid;
  uint32_t threads_used;  // only this many entries of the thread table have ever been used
  Registers registers;
  std::array<char, 256> system_call;  // the thread's line from procfs
};

}  // namespace ranktape::tape
