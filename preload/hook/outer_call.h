// A thread's entry in the tape shows one call, as a rule the outermost. These functions open and close it,
// for every interface.
#pragma once

#include <algorithm>
#include "probe/core/events.h"

namespace ranktape::preload {

inline void advance(tape::Thread& thread) { tape::store(thread.activity, thread.activity + 1); }

// Settles the thread's call, which will never return.
[[gnu::noinline]] void note_left_call();

// Whether a call whose frame holds `local` runs below another. If not, it is the outer call from now on.
inline bool is_nested(const void* local) {
  const auto frame = reinterpret_cast<uintptr_t>(local);
  if (probe::this_thread.outer_frame != 0) {
    if (frame < probe::this_thread.outer_frame) return true;
    // The outer call was left by an exception, a longjmp or a switch of stacks.
    note_left_call();
  }
  probe::this_thread.outer_frame = frame;
  return false;
}

// A poll does not read the clock, so events below it cannot borrow its time.
inline const tape::Operation* unless_poll(const tape::Operation& call) {
  return tape::kIsPoll[static_cast<size_t>(call.call)] ? nullptr : &call;
}

// The recorded call that the thread is below, unless that is a poll.
[[gnu::always_inline]] inline const tape::Operation* timed_call_above() {
  const char local = 0;
  if (reinterpret_cast<uintptr_t>(&local) >= probe::this_thread.outer_frame) return nullptr;
  return unless_poll(probe::this_thread.entry->call);
}

inline void address(tape::Operation& operation, int32_t peer, int32_t tag) {
  probe::store_word(&operation.peer, probe::paired(peer, tag));
}

// A poll counts as activity only once it finds something: it may run millions of times a second.
inline tape::Operation& open_call(tape::Thread& thread, tape::Call call, uint64_t site) {
  const bool polls = tape::is_poll(tape::role(call));
  tape::Operation& operation = thread.call;
  if (!polls) advance(thread);
  // A repeated poll keeps its description, because a reader would often catch it cleared and not yet filled
  // in.
  if (!polls || operation.call != call || operation.site != site || operation.since != thread.left) {
    operation.since = polls ? thread.left : probe::now();
    operation.site = site;
    operation.comm = operation.buffer = operation.order = 0;
    operation.bytes = tape::kNoSize;
    address(operation, tape::kNoPeer, tape::kNoTag);
    probe::store_word(&operation.call, static_cast<uint64_t>(call));
  }
  thread.second.action = tape::Action::none;
  thread.unknown_requests = 0;
  thread.nested = 0;
  tape::store(thread.inside, 1);
  return operation;
}

// The events of the thread's current call. In a frequent call all of this is known to the compiler.
struct CallEvents {
  tape::Thread& thread;
  tape::Call name;
  tape::Layer layer;
  probe::Ring* ring = probe::this_thread.ring;

  void begin() const {
    const tape::Operation& operation = thread.call;
    // In OpenSHMEM, `order` holds a symmetric address and no number, except in a collective.
    const bool is_numbered = layer == tape::Layer::mpi || operation.action == tape::Action::collective;
    emit(operation.since, tape::EventType::call_begin,
         {operation.comm, operation.bytes, is_numbered ? operation.order : 0, operation.site});
  }

  // For a call that achieved something, or failed.
  void end(int status) const {
    tape::Operation& operation = thread.call;
    const tape::Role role = tape::role(name);
    if (tape::is_poll(role)) {
      operation.since = thread.left = probe::now();
      begin();
    }
    emit(thread.left, tape::EventType::call_end,
         {operation.comm, static_cast<uint64_t>(status), role == tape::Role::receive ? operation.order : 0});
    advance(thread);
  }

 private:
  void emit(uint64_t time, tape::EventType type, const std::array<uint64_t, 4>& values) const {
    probe::emit(ring, {time, probe::packed(type, layer, name), probe::load_word(&thread.call.peer), values});
  }
};

// Call this first when a call has returned. A call that cannot block, `is_prompt`, does not read the clock a
// second time, unless an event below it shows that time has passed.
inline void stamp_return(tape::Thread& thread, bool is_prompt) {
  thread.left =
      is_prompt && probe::this_thread.latest == thread.call.since ? thread.call.since : probe::now();
}

inline void close_call(tape::Thread& thread) {
  tape::store(thread.inside, 0);
  probe::this_thread.outer_frame = 0;
}

// A function of a transport. Where no recorded call is above it, it is the thread's current call.
class TransportCall {
 public:
  [[gnu::always_inline]] TransportCall(tape::Call call, uint64_t site, bool may_be_outer = true)
      : thread_(probe::recorded_thread()), site_(site), call_(call) {
    is_outer_ = thread_ != nullptr && may_be_outer && !is_nested(this);
    if (is_outer_) open(*thread_, call, site);
  }
  TransportCall(const TransportCall&) = delete;
  TransportCall& operator=(const TransportCall&) = delete;
  ~TransportCall() {
    if (!is_outer_) return;
    if (is_fruitless) {
      thread_->polls++;
    } else {
      thread_->left = std::max(thread_->call.since, probe::this_thread.latest);
      advance(*thread_);
    }
    close_call(*thread_);
  }

  bool is_recorded() const { return thread_ != nullptr; }
  bool is_outer() const { return is_outer_; }
  uint64_t site() const { return site_; }
  tape::Call name() const { return call_; }
  // When the outermost call began, which spares reading the clock. Zero under a poll and outside a call.
  uint64_t time() const {
    return thread_->inside != 0 && unless_poll(thread_->call) != nullptr ? thread_->call.since : 0;
  }

  bool is_fruitless = false;

 private:
  [[gnu::noinline]] static void open(tape::Thread& thread, tape::Call call, uint64_t site) {
    open_call(thread, call, site);
  }

  tape::Thread* thread_;
  uint64_t site_;
  tape::Call call_;
  bool is_outer_;
};

}  // namespace ranktape::preload
