// A thread's entry shows only the outermost recorded call. These keep it, for every interface.
#pragma once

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

// A poll counts as activity only once it finds something: it may run millions of times a second.
inline tape::Operation& open_call(tape::Thread& thread, tape::Call call, uint64_t site) {
  const bool polls = tape::is_poll(tape::role(call));
  if (!polls) advance(thread);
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

// For a call that achieved something, or failed.
inline void note_return(tape::Thread& thread, tape::Layer layer, int status) {
  tape::Operation& operation = thread.call;
  thread.left = probe::now();
  if (tape::is_poll(tape::role(operation.call))) {
    operation.since = thread.left;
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

}  // namespace ranktape::preload
