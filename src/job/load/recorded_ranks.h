// The source of a job's details and events: the records that its ranks were decoded from.
#pragma once

#include <deque>
#include <mutex>

#include "job/load/decode.h"
#include "stacks/search.h"
#include "tape/io/host_file.h"

namespace ranktape::job {

struct RecordLocation {
  std::shared_ptr<const tape::FilePart> file;
  uint32_t index = 0;  // of the process, in that file
};

// Where one rank came from.
struct RankOrigin {
  std::shared_ptr<const tape::HostView> host;
  ProcessClock clock;
  // All its tables. Of a large job only summaries are read, and then this is null.
  std::shared_ptr<const tape::RecordedProcess> process;
  RecordLocation tables_at;
  RecordLocation events_at;
  std::shared_ptr<const tape::History> events;   // of a core, which is not read twice
  std::shared_ptr<const tape::Fate> later_fate;  // from a later copy that had nothing else to add
  // Its tape was rescued after it had died. Such a copy has no stacks, and does not tell how long a call
  // lasted.
  bool is_death_unseen = false;
};

class RecordedRanks : public RankSource {
 public:
  // `origins` go by Rank::source_index.
  RecordedRanks(std::deque<RankOrigin> origins, stacks::Search search)
      : origins_(std::move(origins)), search_(std::move(search)) {}

  const RankDetails& details(const Rank& rank) const override;
  std::unique_ptr<HistoryReader> history(const Rank& rank) const override;

  // The rank in the terms of the format. Nothing if its file has gone, or has been written anew without it.
  std::optional<tape::RecordedProcess> records_of(const Rank& rank) const;
  tape::History raw_history(const Rank& rank) const;
  const RankOrigin& origin_of(const Rank& rank) const { return origins_[rank.source_index]; }

 private:
  std::optional<tape::EventReader> event_reader(const Rank& rank) const;

  std::deque<RankOrigin> origins_;
  stacks::Search search_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<uint32_t, int64_t>, RankDetails> decoded_;  // by source index and clock shift
};

std::string damage_note(const tape::FilePart& file, std::string_view damage);

}  // namespace ranktape::job
