// How a process ends. Everything here is signal-safe.
#pragma once

#include <csignal>
#include <string_view>

#include "tape/format/tape.h"

namespace ranktape::probe {

enum class Handler : uint8_t {
  of_program,  // may recover, perhaps thousands of times a second
  of_runtime,  // prints a backtrace and dies
  none,
};

// Records a signal before `handler` gets it. A signal that follows from an earlier one leaves that in place.
void note_signal(tape::EndingKind kind, const siginfo_t& info, const ucontext_t& context, Handler handler);
void note_handler_returned(int signal);
// The thread is about to call longjmp(), which is how a handler recovers without returning.
void note_jump();

// `kind` tells MPI_Abort from a fatal error handler.
void note_abort(tape::EndingKind kind, int32_t status, std::string_view message);
void note_exit(int32_t status);
// Has exit() call note_exit(). Handlers and destructors may still finalize MPI, and run in the reverse order
// of their registration, so call this as early as possible. It is not signal-safe.
void watch_exit();

}  // namespace ranktape::probe
