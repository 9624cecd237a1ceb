// Lines up the collectives of a communicator's members.
#pragma once

#include <map>

#include "diagnose/joins/count_sums.h"
#include "diagnose/joins/rank_set.h"
#include "job/model/job.h"

namespace ranktape::diagnose {

// The members that made one and the same call.
struct Side {
  job::Collective call;  // as the first of them made it
  Ranks ranks;
  job::CountSums sums{};
};

struct Mismatch {
  // What the members differ in. Each is looked at only if they agree in those before it.
  // `shape` is the root or the size, where only a checksum of those is left.
  enum class Aspect : uint8_t { call, root, size, reduction, counts, datatype, shape };

  job::CommId comm = 0;
  uint64_t number = 0;  // zero if it is not known
  Aspect aspect = Aspect::call;
  std::vector<Side> sides;  // the smallest first
  Ranks culprits;
  bool is_clear = false;  // the culprits are outnumbered, whatever the members still to come may call

  // Of `counts`. Each side is then one rank: the parties of the imbalance, or all members if it has none.
  Imbalance imbalance;
  uint64_t most_bytes = 0;  // that a member sends or receives

  // Programs get away with the other aspects for years.
  bool is_fatal() const { return aspect == Aspect::call || aspect == Aspect::root; }
};

struct Attendance {
  RankSet missing;                     // have not entered it
  RankSet not_helping;                 // have entered it, and are stopped or have left it pending outside MPI
  bool is_certain = true;              // every missing member is known to be
  const Mismatch* mismatch = nullptr;  // the first that can keep it from completing
  bool is_mismatch_past = false;       // all members got through that one, and agree on this one
};

// Each answer is worked out for the first member that asks, and kept for the others.
class Collectives {
 public:
  explicit Collectives(const job::World& world) : world_(world) {}

  // Of both groups of an intercommunicator. Empty if they were not recorded.
  RankSet members(const job::Rank& member, const job::Comm& comm) const;
  // Those that a wildcard receive may hear from.
  RankSet sources(const job::Rank& member, const job::Comm& comm) const;

  const Attendance& attendance(const job::Rank& member, const job::Comm& comm, uint64_t number) const;
  // A divergence that explains an error from that very collective, or null.
  const Mismatch* mismatch_in(const job::Rank& member, const job::Comm& comm, uint64_t number) const;
  // All that the members still remember, the earliest first.
  const std::vector<Mismatch>& mismatches_on(const job::Rank& member, const job::Comm& comm) const;

 private:
  RankSet set_of(Ranks ranks) const;
  const Mismatch* first_mismatch(const job::Rank& member, const job::Comm& comm, uint64_t number,
                                 bool have_all_entered) const;

  const job::World& world_;
  mutable std::map<job::CommId, RankSet> members_;
  mutable std::map<std::pair<job::CommId, int32_t>, RankSet> remote_groups_;
  mutable std::map<std::pair<job::CommId, uint64_t>, Attendance> attendance_;
  mutable std::map<job::CommId, std::vector<Mismatch>> mismatches_;
  mutable std::map<std::pair<job::CommId, uint64_t>, Mismatch> count_mismatches_;
};

// In mismatches.cpp
std::vector<Mismatch> compare_calls(const job::World& world, job::CommId comm, const RankSet& members);
// Sorts the sides, and blames all but a majority.
void choose_culprits(Mismatch& mismatch, size_t members);
// Of a collective with a count for each member. Nothing if they agree, or if one of them is not known.
std::optional<Mismatch> compare_counts(const job::World& world, const job::Comm& comm, uint64_t number);

}  // namespace ranktape::diagnose
