// How one rank failed, or that it hangs. A failure is first described as it looks, and then each kind of
// finding is asked whether it lies behind that.
#pragma once

#include "diagnose/explanation.h"

namespace ranktape::diagnose {

// An incident this shortly before a failure may have caused it.
inline constexpr uint64_t kSoonAfter = kSecond;

struct Symptom {
  Symptom(const AnalyzedWorld& analyzed, const job::Rank& failed, const Explanation& looks);

  bool is_hang() const { return plain.outcome == job::Outcome::hang; }
  bool is_in_library() const;
  // Whether something below MPI can have brought it about: it struck in the library, or after an error from
  // it.
  bool may_come_from_below() const;
  // Whether an incident of this rank befell an operation that has not succeeded since.
  bool follows(const job::Incident& incident) const;

  // Those of one sort that it follows, the earliest first.
  template <typename What>
  std::vector<const job::Incident*> incidents() const {
    std::vector<const job::Incident*> found;
    for (const job::Incident& incident : rank.incidents)
      if (incident.as<What>() != nullptr && follows(incident)) found.push_back(&incident);
    std::ranges::sort(found, {}, &job::Incident::first);
    return found;
  }

  const AnalyzedWorld& world;
  const job::Rank& rank;
  const Explanation& plain;
  const job::End& end;  // empty for a hang
  job::Time time;
  bool is_fault;  // the processor stopped it at `address`
  uint64_t address;
  std::vector<stacks::Frame> frames;  // at its end
};

// Whether the innermost frame that is not the system's belongs to MPI or UCX.
bool has_ended_in_library(const job::End& end, std::span<const stacks::Frame> frames);

// Whether a library's message says that the program has called it wrongly.
bool tells_of_arguments(std::string_view message);

// Open MPI calls a window invalid when none of its components can make it.
bool is_of_unmade_window(const job::End& end);

// The error that a call returned to the thread that ended the rank, if that was just before. Otherwise null.
const job::CallError* error_before_end(const job::Rank& rank);

}  // namespace ranktape::diagnose
