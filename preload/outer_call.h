// A thread's entry shows only the outermost recorded call. These keep it, for every interface.
#pragma once

#include <algorithm>
#include "probe/events.h"

namespace ranktape::preload {

inline void advance(tape::Thread& thread) { tape::store(thread.activity, thread.activity + 1); }

// Whether a call whose frame holds `local` runs below another. If not, it is the outer call from now on.
inline bool is_nested(const void* local) {
  const auto frame = reinterpret_cast<uintptr_t>(local);
  if (probe::this_thread.outer_frame != 0) {
    if (frame < probe::this_thread.outer_frame) return true;
    // The outer call was left by an exception, a longjmp or a switch of stacks.
    probe::note_loss(tape::Loss::calls);
  }
  probe::this_thread.outer_frame = frame;
  return false;
}

// The recorded call that the thread is below, unless that is a poll or the thread has no ring of its own.
[[gnu::always_inline]] inline const tape::Operation* timed_call_above() {
  const char local = 0;
  if (reinterpret_cast<uintptr_t>(&local) >= probe::this_thread.outer_frame ||
      probe::this_thread.ring == nullptr)
    return nullptr;
  const tape::Operation& above = probe::this_thread.entry->call;
  return tape::kIsPoll[static_cast<size_t>(above.call)] ? nullptr : &above;
}

// A poll counts as activity only once it finds something: it may run millions of times a second.
inline tape::Operation& open_call(tape::Thread& thread, tape::Call call, uint64_t site) {
  const bool polls = tape::is_poll(tape::role(call));
  if (!polls) advance(thread);
  // A reader would often catch a repeated poll half described, so its description is only written over.
  if (!polls || thread.call.call != call || thread.call.site != site || thread.call.since != thread.left)
    thread.call = {.since = polls ? thread.left : probe::now(),
                   .site = site,
                   .bytes = tape::kNoSize,
                   .peer = tape::kNoPeer,
                   .tag = tape::kNoTag,
                   .call = call};
  thread.second.action = tape::Action::none;
  thread.unknown_requests = 0;
  thread.nested = 0;
  tape::store(thread.inside, 1);
  return thread.call;
}

// In one store, because they are read in one load, which would otherwise wait for all earlier stores.
inline void address(tape::Operation& operation, int32_t peer, int32_t tag) {
  static_assert(offsetof(tape::Operation, tag) == offsetof(tape::Operation, peer) + sizeof peer);
  using Both [[gnu::may_alias]] = uint64_t;
  __atomic_store_n(reinterpret_cast<Both*>(&operation.peer), probe::paired(peer, static_cast<uint32_t>(tag)),
                   __ATOMIC_RELAXED);
}

inline void emit_begin(const tape::Operation& operation, tape::Layer layer) {
  using tape::Action;
  const bool is_numbered = operation.action == Action::collective ||
                           (operation.action >= Action::send && operation.action < Action::receive);
  probe::emit(
      {.time = operation.since,
       .type = tape::EventType::call_begin,
       .layer = layer,
       .call = operation.call,
       .peer = operation.peer,
       .tag = operation.tag,
       .values = {operation.comm, operation.bytes, is_numbered ? operation.order : 0, operation.site}});
}

// Call this first when a call has returned. One that only starts an operation, and has shown no sign of
// taking long, is spared a second reading of the clock. So is a poll, until it finds something.
inline void stamp_return(tape::Thread& thread, bool only_starts) {
  thread.left =
      only_starts && probe::this_thread.latest == thread.call.since ? thread.call.since : probe::now();
}

// For a call that achieved something, or failed.
inline void note_return(tape::Thread& thread, tape::Layer layer, int status, bool polls) {
  tape::Operation& operation = thread.call;
  if (polls) {
    operation.since = thread.left = probe::now();
    emit_begin(operation, layer);
  }
  probe::emit({.time = thread.left,
               .type = tape::EventType::call_end,
               .layer = layer,
               .call = operation.call,
               .peer = operation.peer,
               .tag = operation.tag,
               .values = {operation.comm, static_cast<uint64_t>(status),
                          operation.action == tape::Action::receive ? operation.order : 0}});
  advance(thread);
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
    return thread_->inside == 0 || tape::kIsPoll[static_cast<size_t>(thread_->call.call)]
               ? 0
               : thread_->call.since;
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
