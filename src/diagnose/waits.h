// What each waiting thread needs, and from whom.
#pragma once

#include "diagnose/collectives.h"
#include "diagnose/matching.h"

namespace ranktape::diagnose {

enum class Want : uint8_t {
  message,    // a receive or probe that no send matches
  receiver,   // a send that no receive matches
  members,    // a collective that some have not entered
  agreement,  // a collective on which the members differ
  lock,
  target,    // a one-sided operation that its target has to answer
  progress,  // matched, and under way
  unknown,
};

struct Need {
  Want want = Want::unknown;
  tape::Operation operation{};
  RankSet blamed;  // whom it waits for; may be null

  // It cannot complete unless all of these ranks act, or with `any`, one of them. Null where that is not
  // sure.
  RankSet releasers;
  bool any = false;
  bool maybe_done = false;  // among several requests, it may have completed unnoticed

  const Mismatch* mismatch = nullptr;
};

struct Wait {
  const job::Rank* rank = nullptr;
  const tape::Thread* thread = nullptr;
  bool polls = false;
  bool any = false;  // one need that is met ends it
  std::vector<Need> needs;
};

// One world, with its operations joined across ranks.
struct Scene {
  Scene(const job::Job& whole, const job::World& part);

  // Empty for a rank that does not wait, or was not recorded.
  std::span<const Wait> waits_of(int32_t rank) const;

  const job::Job& job;
  const job::World& world;
  Matching matching;
  Collectives collectives;
  std::map<int32_t, std::vector<Wait>> waits;
};

// In one_sided.cpp
void add_one_sided_needs(Scene& scene, const job::Rank& rank, const tape::Operation& operation,
                         std::vector<Need>& needs);
std::vector<const tape::Lock*> conflicting_locks(const job::Rank& holder, const job::Rank& waiter,
                                                 const tape::Operation& operation);

}  // namespace ranktape::diagnose
