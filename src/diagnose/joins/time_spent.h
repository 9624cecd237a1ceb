// Where the time of a world's ranks went, joined across them.
#pragma once

#include <map>

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

// Slowness is a finding only in a job that has run for so long, and loses such a share of its time.
inline constexpr float kLeastSlowSeconds = 10;
inline constexpr float kLeastLostShare = 0.25F;

// The calls of one function at one line.
struct LineTime {
  const job::Rank* rank;   // the one that spent most there
  tape::SiteTime longest;  // of that rank
  float seconds = 0;       // for each of the ranks that were asked about, on average
  float last_seen = 0;
  Ranks ranks;
  std::map<int32_t, float> by_peer;
};

// The longest first.
std::vector<LineTime> time_by_line(const JoinedWorld& world, std::span<const job::Rank* const> ranks);

// Its time is not counted from then on.
inline bool has_reached_finalize(const job::Rank& rank) { return rank.phase >= tape::Phase::finalizing; }
// For how long the ranks that go on have all been timed, or in the end the last one. Zero if one has not.
float timed_seconds(const JoinedWorld& world);
// The time in calls of the rank that has least. No imbalance explains that much, so it goes to communication.
float seconds_communicating(const JoinedWorld& world);
// Whether that is enough for a finding.
bool is_bound_by_communication(const JoinedWorld& world);

// The few lines that the ranks have not left for a long time.
struct Repetition {
  std::vector<LineTime> lines;
  float seconds;
};
std::optional<Repetition> find_repetition(const JoinedWorld& world);

}  // namespace ranktape::diagnose
