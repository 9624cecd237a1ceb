#include "watch/death_watch.h"

#include "host/procfs.h"
#include "tape/format/futex.h"

namespace ranktape::watch {
namespace {

// A process that has not begun to exit this long after its futex was released has called exec.
constexpr uint64_t kLongestExit = 300 * kMillisecond;

}  // namespace

bool is_marked_dead(const LiveTape& tape) {
  return (tape::load(tape.control().life) & FUTEX_OWNER_DIED) != 0;
}

DeathWatch::DeathWatch(const LiveTape& tape, std::function<void()> wake, std::function<size_t()> count_deaths)
    : tape_(tape),
      wake_(std::move(wake)),
      count_deaths_(std::move(count_deaths)),
      thread_([this] { watch(); }) {}

DeathWatch::~DeathWatch() {
  dismissed_ = true;
  tape::ring_doorbell(tape_.control());
  thread_.join();
}

void DeathWatch::watch() {
  uint32_t& life = tape_.control().life;
  for (bool is_first = true;; is_first = false) {
    const uint32_t seen = __atomic_or_fetch(&life, FUTEX_WAITERS, __ATOMIC_SEQ_CST);
    if (dismissed_) return;
    if ((seen & FUTEX_OWNER_DIED) != 0) {
      fate_.time_ns = is_first ? 0 : tape::clock_ns();
      return note_death();
    }
    wake_();
    tape::futex_wait(life, seen);
  }
}

// The deaths are counted first, because the launcher is about to kill the other ranks. The wait status comes
// next, because it is lost once the launcher has reaped this one.
void DeathWatch::note_death() {
  fate_.dead = true;
  fate_.died_alone = count_deaths_() == 1;
  const uint64_t deadline = tape::clock_ns() + kLongestExit;
  const bool has_ending = tape_.ending().time != 0 && tape_.ending().state == tape::EndingState::final;
  // An exec releases the futex too, so wait to see the process exit.
  while (const std::optional<host::TaskStatus> status = host::process_status(tape_.process().pid)) {
    if (status->wait_status != 0 || status->is_exiting || has_ending) {
      fate_.wait_status = status->wait_status;
      break;
    }
    fate_.replaced = tape::clock_ns() > deadline;
    if (fate_.replaced) break;
    usleep(1000);
  }
  has_died_ = true;
  wake_();
}

}  // namespace ranktape::watch
