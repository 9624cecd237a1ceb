// The recorder's one thread, which sleeps with every signal blocked.
//
// It owns the robust futex that tells the watcher of the process's death, and it copies stacks for a
// watcher that may not use ptrace. Before a proof, it looks for what would make that unsound.
#pragma once

namespace ranktape::probe {

void start_helper_thread();

// Notes in the tape how calls may have got past the wrappers.
using BypassCheck = void (*)();
void set_bypass_check(BypassCheck check);

// After pthread_exit() in main, the process must still end with its last thread.
void note_main_thread_exit();

}  // namespace ranktape::probe
