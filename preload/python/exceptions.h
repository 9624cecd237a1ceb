// Records the exception that ends a script of Python.
#pragma once

namespace ranktape::preload {

// Call this before the program runs.
void prepare_python();

// Python sets the action of SIGPIPE as it starts: once it has chosen its allocator, and before it runs any
// script. Call this with each signal whose action is set. Signal-safe from then on, and in other programs.
void notice_python_start(int signal);

}  // namespace ranktape::preload
