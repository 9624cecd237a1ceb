// Sleeps on the events of UCP and verbs, and what the sources of those events share.
//
// A channel is what a thread can sleep on: a worker, or a completion channel. Each has one bit of a word, so
// that a descriptor, an epoll set and a sleep can each stand for several.
#pragma once

#include "preload/hook/outer_call.h"
#include "probe/tables/transport.h"

namespace ranktape::preload {

// Zero if all are in use. `worker` is null for a completion channel.
uint64_t open_channel(tape::EventSource* worker);
void close_channel(uint64_t channel);

// From now on, poll(), select() and epoll_wait() on `descriptor` are recorded as sleeps on `channel`.
void watch_descriptor(int descriptor, uint64_t channel);
// The same for an epoll set to which UCX adds a worker's descriptors, with that `data`.
void watch_epoll_set(int descriptor, uint64_t channel, uint64_t data);
void forget_descriptors(uint64_t channel);
uint64_t channels_of(int descriptor);

inline tape::Step step_at(uint64_t site) {
  return {probe::now(), site, static_cast<uint64_t>(probe::thread_id())};
}

inline uint32_t count_idle_wake(tape::EventSource& worker) {
  return worker.idle_wakes += worker.idle_wakes != UINT32_MAX ? 1 : 0;
}

// The thread's current call, while it sleeps on `channels`. A sleep that follows a poll or another sleep,
// with nothing found in between, goes on with the same wait.
class Sleep {
 public:
  Sleep(tape::Call call, uint64_t site, uint64_t channels);
  Sleep(const Sleep&) = delete;
  Sleep& operator=(const Sleep&) = delete;
  ~Sleep();

  uint64_t ready_channels = 0;
  int ready = 0;                // how many descriptors are
  bool has_other_work = false;  // one of them is no channel

 private:
  tape::Thread* thread_;
  uint64_t channels_;
};

}  // namespace ranktape::preload
