// A job at one moment, made ready for drawing. It is never changed, so it may be made on another thread.
#pragma once

#include <memory>

#include "job/model/peers.h"
#include "report/diagnosis.h"
#include "report/stack_groups.h"
#include "report/trace.h"

namespace ranktape::tui {

// World and rank.
using RankId = std::pair<int32_t, int32_t>;

struct Row {
  const job::Rank* rank = nullptr;
  std::string_view state;
  std::string call;  // with its place
  uint64_t time_ns = 0;
  report::RankSet awaited;
  uint64_t messages = 0;
  double rate = 0;
  bool is_culprit = false;
  size_t likeness = 0;  // equal for ranks in one state at one place

  RankId id() const { return {rank->world, rank->rank}; }
};

struct Snapshot {
  // A live job is diagnosed long before its monitor would call it hung. `before` gives the message rates.
  Snapshot(job::Job recorded, const Snapshot* before);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  const Row* find(RankId id) const;
  // "3", or "1:3" in a job of several worlds.
  std::string label(RankId id) const;
  // Whether a finding is only the first look at a wait that may yet end.
  bool is_early(const job::Finding& finding) const;

  job::Job job;
  uint64_t hang_after_ns;
  report::WordedDiagnosis diagnosis;
  job::Peers peers;
  std::vector<Row> rows;  // by id
  size_t hosts = 0;
  uint64_t age_ns = 0;
};

// What only some views need, and takes long to make.
struct Wants {
  enum class Stacks : uint8_t { none, folded, whole };

  Stacks stacks = Stacks::none;
  std::vector<RankId> traces;
  bool operator==(const Wants&) const = default;
};

// All that the views draw from.
struct Picture {
  std::shared_ptr<const Snapshot> snapshot;
  Wants::Stacks stacks = Wants::Stacks::none;
  std::shared_ptr<const std::vector<std::vector<report::StackGroup>>> groups;  // by world
  std::map<RankId, std::shared_ptr<const report::Trace>> traces;
  std::vector<std::string> notes;
  bool is_gone = false;  // the job has ended, and its recording was not kept
  std::string message;   // the answer to the last command
  uint64_t messages = 0;
};

}  // namespace ranktape::tui
