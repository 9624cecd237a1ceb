// What the messages that were sent tell about a receive that none of them matches.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

// Messages that nobody receives, and that differ from the awaited one in a single part.
struct NearMiss {
  enum class Part : uint8_t { tag, comm, source, destination };

  Part differs_in;
  const Flow* flow;

  // The right rank sent it to the right rank.
  bool is_between_the_same() const { return differs_in == Part::tag || differs_in == Part::comm; }
};

// Those that were sent to the receiver, the closest first.
std::vector<NearMiss> near_misses_at(const JoinedWorld& world, int32_t receiver,
                                     const job::Operation& receive);
// The first few that were sent to other ranks.
std::vector<NearMiss> near_misses_elsewhere(const JoinedWorld& world, int32_t receiver,
                                            const job::Operation& receive);

// The possible sources of a wildcard receive, by how many such messages they have sent.
using SourceCounts = std::map<uint64_t, Ranks>;
SourceCounts count_sources(const JoinedWorld& world, int32_t receiver, const job::Operation& receive,
                           const RankSet& sources);

}  // namespace ranktape::diagnose
