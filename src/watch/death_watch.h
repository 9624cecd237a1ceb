// A thread that sleeps on the robust futex in a process's tape. The kernel wakes it when the process dies,
// and the process does when it wants to be captured.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "tape/format/observation.h"
#include "watch/live_tape.h"

namespace ranktape::watch {

class DeathWatch {
 public:
  // Both are called on its own thread. `count_deaths` says how many processes of the host have died.
  DeathWatch(const LiveTape& tape, std::function<void()> wake, std::function<size_t()> count_deaths);
  DeathWatch(const DeathWatch&) = delete;
  DeathWatch& operator=(const DeathWatch&) = delete;
  ~DeathWatch();

  // Null while the process lives.
  const tape::Fate* death() const { return has_died_ ? &fate_ : nullptr; }

 private:
  void watch();
  void note_death();

  const LiveTape& tape_;
  std::function<void()> wake_;
  std::function<size_t()> count_deaths_;
  tape::Fate fate_;
  std::atomic<bool> has_died_ = false;
  std::atomic<bool> dismissed_ = false;
  std::thread thread_;
};

bool is_marked_dead(const LiveTape& tape);

}  // namespace ranktape::watch
