// Lines up the collectives of a communicator's members.
#pragma once

#include <map>
#include <memory>

#include "diagnose/tallies.h"
#include "job/model.h"

namespace ranktape::diagnose {

// Ascending, and shared by all who wait for the same ranks, so that a large job costs no square.
using RankSet = std::shared_ptr<const std::vector<int32_t>>;

RankSet make_set(std::vector<int32_t> ranks);
bool contains(const RankSet& set, int32_t rank);

// The members that made one and the same call.
struct Side {
  tape::Collective call;
  std::vector<int32_t> ranks;
  tape::Tally tally{};
};

struct Mismatch {
  enum class Aspect : uint8_t { call, root, size, reduction, counts };

  uint64_t comm = 0;
  uint64_t order = 0;
  Aspect aspect = Aspect::call;
  std::vector<Side> sides;  // the smallest first
  std::vector<int32_t> culprits;

  // Of `counts`. Each side is then one rank: the parties of the imbalance, or all members if it has none.
  Imbalance imbalance;
  uint64_t most_bytes = 0;  // that a member sends or receives
};

// Of the symmetric heap.
constexpr bool is_allocation(tape::Call call) {
  return call >= tape::Call::shmem_malloc && call <= tape::Call::shmem_align;
}

struct Attendance {
  RankSet missing;      // have not entered it
  RankSet not_helping;  // have entered it, and are stopped or have left it pending outside MPI
  bool certain = true;  // every missing member is known to be
};

class Collectives {
 public:
  explicit Collectives(const job::World& world);

  // Of both groups of an intercommunicator. Empty if they were not recorded.
  RankSet members(const job::Rank& member, const tape::Comm& comm);
  // Those that a wildcard receive may hear from.
  RankSet sources(const job::Rank& member, const tape::Comm& comm);

  const Attendance& attendance(const job::Rank& member, const tape::Comm& comm, uint64_t order);

  // The first divergence that can keep collective number `order` from completing, or null.
  const Mismatch* mismatch(const job::Rank& member, const tape::Comm& comm, uint64_t order);
  // A divergence in that very collective, or null.
  const Mismatch* mismatch_in(const job::Rank& member, const tape::Comm& comm, uint64_t order);

  // The first allocation of the symmetric heap for which PEs gave other sizes, or null.
  const Mismatch* uneven_allocation(const job::Rank& member);

 private:
  const tape::Comm* entry(int32_t rank, uint64_t comm) const;
  std::vector<Mismatch> compare(const job::Rank& member, const tape::Comm& comm);
  const std::vector<Mismatch>& mismatches_on(const job::Rank& member, const tape::Comm& comm);
  std::optional<Mismatch> compare_counts(const job::Rank& member, const tape::Comm& comm,
                                         uint64_t order) const;

  const job::World& world_;
  std::map<std::pair<int32_t, uint64_t>, const tape::Comm*> entries_;
  std::map<uint64_t, RankSet> members_;
  std::map<std::pair<uint64_t, int32_t>, RankSet> remote_;
  std::map<std::pair<uint64_t, uint64_t>, Attendance> attendance_;
  std::map<uint64_t, std::vector<Mismatch>> mismatches_;
  std::map<std::pair<uint64_t, uint64_t>, std::optional<Mismatch>> count_mismatches_;
};

}  // namespace ranktape::diagnose
