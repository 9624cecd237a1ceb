// The one model of a job, from which every diagnosis and view is made.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

#include "job/manifest.h"
#include "stacks/symbols.h"
#include "tape/format/clock.h"
#include "tape/io/host_file.h"

namespace ranktape::job {

// How far the clocks of two hosts are taken to be apart at most.
inline constexpr uint64_t kClockDoubt = 50 * kMillisecond;

// Where a process's records are.
struct Shelf {
  std::shared_ptr<const tape::FilePart> file;
  uint32_t index = 0;
};

struct Rank {
  int32_t rank = 0;
  int32_t world = 0;
  tape::HostView host;
  tape::ProcessView view;
  tape::Tape tape;
  Shelf tables_at;
  Shelf events_at;
  std::shared_ptr<const tape::History> events;  // of a core
  tape::Likeness likeness;
  std::vector<uint64_t> endpoint_uuids;  // of a summary
  bool stale = false;                    // seen well before the others, so it may have moved since
  bool is_old = false;                   // its host is overdue, so nothing says what it does now
  bool is_lost = false;                  // its host fell silent

  // A rank of a large job is read as a summary. This adds its texts, libraries, endpoints, segments and
  // stacks.
  const Rank& whole() const;
  std::string_view text_at(uint64_t offset) const { return whole().tape.text_at(offset); }

  // Nanoseconds since the epoch, by its host's clock, once that is aligned with the others.
  uint64_t time_of(uint64_t ticks) const;
  uint64_t time_of_monotonic(uint64_t monotonic_ns) const;
  uint64_t seen() const { return time_of_monotonic(view.seen_ns); }

  const tape::Comm* comm(uint64_t id) const;
  const tape::ThreadView* thread_view(uint64_t tid) const;
  const tape::RawStack* stack_of(uint64_t tid) const;
  // The program's thread that is inside a call, or else the one that made the last.
  const tape::Thread* main_thread() const;
  bool is_runtime_thread(uint64_t tid) const;
  // The program first, and last those that were unloaded, the latest first. A large job could not afford this
  // list for every rank, so it is made when it is first asked for.
  std::span<const tape::Binary> binaries() const;
  std::optional<tape::Binary> binary_at(uint64_t address) const;
  std::span<const tape::Binary> unloaded_binaries() const;
  std::span<const tape::Binary> loaded_binaries() const {
    return binaries().first(binaries().size() - unloaded_binaries().size());
  }
  // The variables of MPI and UCX that it started with.
  std::map<std::string_view, std::string_view> settings() const;
  std::string_view setting(std::string_view name) const { return settings()[name]; }
  bool is_stopped() const { return view.stopped_ns != 0; }

  mutable std::shared_ptr<const std::vector<tape::Binary>> listed_binaries;
};

// The processes of one launch or spawn.
struct World {
  int32_t index = 0;
  int32_t size = 0;         // may be more than were recorded
  std::vector<Rank> ranks;  // ascending

  const Rank* find(int32_t rank) const;
  std::vector<int32_t> missing() const;
};

using Namer = std::function<std::vector<stacks::Frame>(const Rank&, uint64_t address)>;

struct Job {
  Manifest manifest;
  std::vector<World> worlds;
  std::vector<std::string> notes;  // what could not be seen
  std::map<std::string, tape::HostFacts> hosts;

  bool live = false;
  bool damaged = false;  // processes were lost from the recording
  uint64_t start = 0;    // nanoseconds since the epoch
  std::function<std::span<const stacks::Symbol>(const tape::Binary&)> symbols_of;
  Namer frames_at;  // innermost first, and never empty

  bool was_running() const { return live || manifest.is_snapshot; }
  // Whether any process made a recorded call.
  bool has_calls() const;
  // Innermost first, without the recorder's own frames.
  std::vector<stacks::Frame> frames(const Rank& rank, const tape::RawStack& stack) const;
};

// Numbers the processes and sorts them into worlds. Bystanders are dropped.
std::vector<World> form_worlds(std::deque<Rank> processes);

// Who is at the other end of workers and segments.
class Peers {
 public:
  explicit Peers(const Job& job) : job_(job) {}
  // Or of an endpoint that has a uuid of its own.
  const Rank* of_worker(uint64_t uuid) const;
  const Rank* owner_of_segment(const Rank& mapper, uint64_t identity) const;

 private:
  struct Owner {
    const Rank* rank;
    uint64_t since;
  };

  // Both are filled in on demand, which a large job seldom makes.
  const Job& job_;
  mutable std::mutex mutex_;
  mutable std::optional<std::unordered_map<uint64_t, const Rank*>> workers_;
  mutable std::map<std::string, std::map<uint64_t, Owner>> segments_;  // by host
};

}  // namespace ranktape::job
