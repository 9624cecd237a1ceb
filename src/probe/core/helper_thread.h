// The recorder's one thread, which sleeps with every signal blocked.
//
// It owns the robust futex that tells the watcher of the process's death, and it copies stacks for a
// watcher that may not use ptrace.
#pragma once

namespace ranktape::probe {

void start_helper_thread();

// After pthread_exit() in main, the process must still end with its last thread.
void note_main_thread_exit();

}  // namespace ranktape::probe
