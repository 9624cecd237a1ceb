// Each thread's entry in the tape, its clock, and the stack on which it can still handle an overflow.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <csignal>

#include "probe/core/recorder.h"
#include "probe/core/system.h"

namespace ranktape::probe {

// What a remembered channel is at first, so that it is never null. It matches no message.
inline constinit tape::Channel no_channel{};

struct ThreadState {
  tape::Thread* entry;
  tape::Cell* cell;  // the next that it will write, in its own block. Null if it has none
  tape::Cell* cells_end;
  tape::Cell* call_entry;  // the event of the entry to its call, unless that call has a descriptor
  uintptr_t outer_frame;   // of the recorded call that the thread is in, or zero
  uint64_t tool_site;      // where the program called the PMPI tool that the thread is in, or zero
  uint64_t latest;         // no later than the present: its last reading of the clock, or an estimate
  uint64_t idle_flush;     // the time of its last flush of UCP that completed at once
  tape::Channel* channel = &no_channel;  // the last that it used, which spares looking it up
  tape::Worker* worker;                  // likewise
  tape::Worker* other_worker;            // the one before that
  tape::Endpoint* endpoint;              // the last that it used
  // The communicator or window that it last used, valid while no other is added or freed.
  tape::Comm* comm;
  uint64_t comm_key;
  uint64_t comm_changes;
  // The key of its latest remote access with Access::kFurthest, and the address that this reached.
  uint64_t access_key;
  uint64_t access_reach;
  uint64_t stack_anchor;
  // The thread's stack has all addresses from its stack pointer to `stack_top`, if that is within
  // `stack_bytes`, which is zero where the size is not known.
  uint64_t stack_top;
  uint64_t stack_bytes;
  stack_t signal_stack;  // the recorder's own, if the thread has one

  uint64_t remote_request;  // of its latest put, get or atomic that did not complete at once
  int32_t tid;
  int32_t raised_error;   // the code for which an error handler is running inside the current call, or zero
  uint32_t nested_calls;  // recorded calls in progress below the outermost
  bool in_hidden_tool;
  bool attaching;  // UCP is making an endpoint or unpacking a key, so what it maps is the peer's
  bool flushing;   // UCP builds its flush calls on each other
  bool releasing_key;
  bool registering;  // libibverbs builds its registration calls on each other
  bool of_runtime;
};

// With any other model, the first use in a thread may allocate.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState this_thread;

// Signal-safe.
inline int32_t thread_id() {
  if (this_thread.tid == 0) this_thread.tid = kernel_thread_id();
  return this_thread.tid;
}

// In ThreadState::latest: the thread has polled a worker since, so the call above has waited.
inline constexpr uint64_t kHasWaited = 2;

// These are signal-safe. Estimates go on from the last reading of now().
inline uint64_t read_clock() { return tape::read_ticks(recorder.counts_cycles) & ~(kHasWaited | 1); }
inline uint64_t now() {
  if constexpr (tape::processor::kCountsEveryCycle) return this_thread.latest = read_clock();
  // Times must rise, also within one step of a coarse counter.
  return this_thread.latest = std::max(read_clock(), (this_thread.latest | kHasWaited | 1) + 1);
}

// No call takes fewer ticks than this.
inline constexpr uint64_t kLeastTicks = 8;

// Estimates rise, so that they keep the order in which operations were posted.
inline uint64_t estimate_time() {
  return this_thread.latest = (this_thread.latest | kHasWaited | 1) + kLeastTicks - kHasWaited;
}

// Signal-safe.
inline const tape::Operation& current_call(const tape::Thread& thread) {
  return tape::current_call(thread, recorder.tape.descriptors);
}

// An address that is further from the base of the thread's stack is more likely in a coroutine's stack, or
// the heap.
inline bool is_on_own_stack(uint64_t address) {
  constexpr uint64_t kUsualStack = 8 << 20;
  constexpr uint64_t kAboveAnchor = 64 << 10;  // the loader, which starts the recorder, has large frames
  return this_thread.stack_anchor + kAboveAnchor - address < kUsualStack;
}

// Gives the calling thread an alternate stack for signals, on which a stack overflow can be recorded.
// `stack_bytes` is the size of its ordinary stack, or zero if that is the default.
void protect_thread(size_t stack_bytes = 0);
void unprotect_thread();

// The program is not shown the recorder's alternate stack, and may replace it. These are signal-safe.
inline bool is_own_signal_stack(const stack_t& stack) {
  return stack.ss_sp != nullptr && stack.ss_sp == this_thread.signal_stack.ss_sp;
}
void use_signal_stack_if_none();

// Marks the calling thread as one that runs only code of MPI, UCX or the recorder. A proof ignores those.
void enter_runtime_thread();
// Takes that mark away if the thread calls MPI from `site` in the program, as a callback can.
void note_program_code(tape::Thread& thread, uint64_t site);

tape::Thread* attach_thread();

// The calling thread's entry, made at its first recorded call. Null if it cannot be recorded.
inline tape::Thread* recorded_thread() {
  return this_thread.entry != nullptr ? this_thread.entry : attach_thread();
}

using ThreadRoutine = void* (*)(void*);

// pthread_create(), with the new thread protected.
int create_thread(pthread_t* thread, const pthread_attr_t* attributes, ThreadRoutine routine, void* argument);

}  // namespace ranktape::probe
