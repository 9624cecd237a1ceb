// A thread's entry in the tape shows one call, as a rule the outermost. These functions open and close it,
// for every interface.
#pragma once

#include <algorithm>
#include <utility>

#include "inject/faults.h"
#include "probe/core/events.h"

namespace ranktape::preload {

inline void advance(tape::Thread& thread) {
  // The compiler makes one instruction of this, and three of an atomic store.
  __atomic_thread_fence(__ATOMIC_RELEASE);
  thread.activity++;
}

// Settles the thread's call, which will never return.
[[gnu::noinline]] void note_left_call();

// Whether a call whose stack is at `frame` runs below another. If not, it is the outer call from now on.
inline bool is_nested(uintptr_t frame) {
  if (probe::this_thread.outer_frame != 0) {
    if (frame < probe::this_thread.outer_frame) return true;
    // The outer call was left by an exception, a longjmp or a switch of stacks.
    note_left_call();
  }
  probe::this_thread.outer_frame = frame;
  return false;
}

inline bool is_nested(const void* local) { return is_nested(reinterpret_cast<uintptr_t>(local)); }

// By Call. A poll does not read the clock, and a transport's call is a step itself.
inline constexpr auto kHasSteps = [] {
  std::array<bool, tape::kCalls.size()> all{};
  for (size_t call = 0; call < all.size(); call++)
    all[call] = !tape::kIsPoll[call] && !tape::is_transport(static_cast<tape::Call>(call));
  return all;
}();

// Whether the thread is below a call of MPI or OpenSHMEM, whose steps need only a cell, and has room for one.
// No call has a descriptor while there are fault rules.
inline bool may_write_step(uint64_t frame) {
  if (frame >= probe::this_thread.outer_frame || probe::is_block_full()) [[unlikely]]
    return false;
  const tape::Thread& thread = *probe::this_thread.entry;
  if (thread.descriptor != 0) [[likely]]
    return true;
  return kHasSteps[static_cast<size_t>(thread.call.call)] && !inject::is_armed;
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
  if (!polls || thread.descriptor != 0 || operation.call != call || operation.site != site ||
      operation.since != thread.left) {
    operation.since = polls ? thread.left : probe::now();
    operation.site = site;
    operation.comm = operation.buffer = operation.order = 0;
    operation.bytes = tape::kNoSize;
    address(operation, tape::kNoPeer, tape::kNoTag);
    probe::store_word(&operation.call, static_cast<uint64_t>(call));
  }
  thread.second.action = tape::Action::none;
  thread.unknown_requests = thread.descriptor = 0;
  thread.nested = 0;
  tape::store(thread.inside, 1);
  return operation;
}

// The events of the thread's current call. In a frequent call all of this is known to the compiler.
struct CallEvents {
  tape::Thread& thread;
  tape::Call name;
  tape::Layer layer;

  void begin() const {
    const tape::Operation& operation = thread.call;
    // In OpenSHMEM, `order` holds a symmetric address and no number, except in a collective.
    const bool is_numbered = layer == tape::Layer::mpi || operation.action == tape::Action::collective;
    probe::this_thread.call_entry =
        emit(operation.since, tape::EventType::call_begin,
             {operation.comm, operation.bytes, is_numbered ? operation.order : 0, operation.site});
  }

  // For a call that achieved something, or failed.
  void end(int status) const {
    if (tape::is_poll(tape::role(name))) {
      thread.call.since = thread.left = probe::now();
      begin();
    }
    emit_end(status);
    advance(thread);
  }

  void emit_end(int status) const {
    const uint64_t order = tape::role(name) == tape::Role::receive ? thread.call.order : 0;
    if (status == 0 && probe::fold_return(std::exchange(probe::this_thread.call_entry, nullptr),
                                          thread.call.since, thread.left, order, thread.call.datatype))
      return;
    emit(thread.left, tape::EventType::call_end,
         {thread.call.comm, static_cast<uint64_t>(status), order, thread.call.datatype});
  }

 private:
  tape::Cell* emit(uint64_t time, tape::EventType type, const std::array<uint64_t, 4>& values) const {
    return probe::emit(probe::PackedEvent{time, probe::packed(type, layer, name),
                                          probe::load_word(&thread.call.peer), values});
  }
};

// Call this first when a call has returned. A call that cannot block, `is_prompt`, does not read the clock a
// second time, unless something below it shows that time has passed.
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
    const tape::Operation& outer = probe::current_call(*thread_);
    return thread_->inside != 0 && !tape::kIsPoll[static_cast<size_t>(outer.call)] ? outer.since : 0;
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
