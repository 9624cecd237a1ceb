// The one model of a job, from which every diagnosis and view is made. It knows no file and no format.
#pragma once

#include <functional>

#include "job/model/details.h"
#include "job/model/history.h"
#include "job/model/launcher.h"
#include "job/model/manifest.h"
#include "job/model/rank.h"
#include "stacks/frame.h"

namespace ranktape::job {

// How far the clocks of two hosts are taken to be apart at most.
inline constexpr uint64_t kClockDoubt = 50 * kMillisecond;

// The processes of one launch or spawn.
struct World {
  int32_t index = 0;
  int32_t size = 0;         // may be more than were recorded
  std::vector<Rank> ranks;  // ascending

  const Rank* find(int32_t rank) const;
  std::vector<int32_t> missing() const;
  bool is_nested() const { return !ranks.empty() && ranks[0].is_nested; }
};

// Holds what is too large to keep for every rank. Threads may share it.
class RankSource {
 public:
  virtual ~RankSource() = default;
  virtual const RankDetails& details(const Rank& rank) const = 0;
  // Null if the rank has no events.
  virtual std::unique_ptr<HistoryReader> history(const Rank& rank) const = 0;
};

struct Job {
  Manifest manifest;
  std::vector<World> worlds;
  std::vector<std::string> notes;  // what could not be seen
  std::map<std::string, tape::HostFacts> hosts;
  bool live = false;
  bool damaged = false;     // processes were lost from the recording
  bool is_awaited = false;  // its end waits for the diagnosis, which therefore does less in a large job
  Time start = 0;           // of the first rank
  std::optional<LingeringLauncher> launcher;

  std::shared_ptr<const RankSource> source;
  std::function<std::span<const stacks::Symbol>(const tape::Binary&)> symbols_of;
  // Innermost first, and never empty.
  std::function<std::vector<stacks::Frame>(const Rank&, uint64_t address)> frames_at;

  // In a large job each first call costs a read, so do not ask for every rank.
  const RankDetails& details(const Rank& rank) const { return source->details(rank); }
  std::string_view text(const Rank& rank, TextId id) const { return details(rank).text(id); }

  bool was_running() const { return live || manifest.is_snapshot; }
  // Whether any process made a recorded call, or is a rank that needs none.
  bool has_calls() const;
  // When the last rank ended, or was last seen.
  Time last_seen() const;
  // Innermost first, without the recorder's own frames.
  std::vector<stacks::Frame> frames(const Rank& rank, const tape::RawStack& stack) const;
  // Those of a call, and of the calls that led there as far as they were recorded.
  std::vector<stacks::Frame> frames_of_site(const Rank& rank, Site site) const;
  // The stack that tells most about a rank, or null: that of its end, else of its main thread.
  const tape::RawStack* main_stack(const Rank& rank) const;
};

}  // namespace ranktape::job
