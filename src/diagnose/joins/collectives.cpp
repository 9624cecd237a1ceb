#include "diagnose/joins/collectives.h"

namespace ranktape::diagnose {
namespace {

bool has_left_pending(const job::Rank& rank, job::CommId comm, uint64_t number) {
  return rank.state() == job::State::outside &&
         std::ranges::any_of(rank.operations, [&](const job::Operation& one) {
           return one.is_collective() && one.comm == comm && one.collective_number <= number;
         });
}

bool can_be_compared(const job::Comm& comm) {
  return !comm.lacks_shared_id && comm.members.size + comm.remote.size > 1;
}

}  // namespace

RankSet Collectives::set_of(Ranks ranks) const {
  std::erase_if(ranks, [&](int32_t rank) { return rank < 0 || rank >= world_.size; });
  return RankSet::of(std::move(ranks));
}

RankSet Collectives::members(const job::Rank& member, const job::Comm& comm) const {
  // Each rank has its own MPI_COMM_SELF, and its own children of that, under one id.
  if (comm.members.size == 1 && comm.remote.size == 0) return RankSet(member.rank);
  const auto [known, is_new] = members_.try_emplace(comm.id);
  if (!is_new) return known->second;
  Ranks ranks = comm.members.members();
  append(ranks, comm.remote.members());
  return known->second = set_of(std::move(ranks));
}

RankSet Collectives::sources(const job::Rank& member, const job::Comm& comm) const {
  if (comm.remote.size == 0) return members(member, comm);
  if (comm.remote.ranges.empty()) return {};
  const auto [known, is_new] = remote_groups_.try_emplace({comm.id, comm.remote.ranges[0].first});
  return is_new ? known->second = set_of(comm.remote.members()) : known->second;
}

const Attendance& Collectives::attendance(const job::Rank& member, const job::Comm& comm,
                                          uint64_t number) const {
  const auto [entry, is_new] = attendance_.try_emplace({comm.id, number});
  Attendance& known = entry->second;
  if (!is_new) return known;
  Ranks missing;
  Ranks not_helping;
  for (const int32_t one : members(member, comm)) {
    const job::Rank* rank = world_.find(one);
    const job::Comm* theirs = rank != nullptr ? rank->comm(comm.id) : nullptr;
    if (theirs == nullptr || theirs->collectives_entered < number) {
      missing.push_back(one);
      // Without an entry it has not made the communicator yet, or has freed and forgotten it.
      known.is_certain =
          known.is_certain &&
          (theirs != nullptr || (number == 1 && tape::role(comm.call) == tape::Role::create_group));
    } else if (rank->is_stopped() || has_left_pending(*rank, comm.id, number)) {
      not_helping.push_back(one);
    }
  }
  if (can_be_compared(comm)) known.mismatch = first_mismatch(member, comm, number, missing.empty());
  if (known.mismatch != nullptr && known.mismatch->number < number && missing.empty()) {
    const std::vector<Mismatch>& all = mismatches_on(member, comm);
    known.is_mismatch_past = std::ranges::find(all, number, &Mismatch::number) == all.end();
  }
  known.missing = RankSet::of(std::move(missing));
  known.not_helping = RankSet::of(std::move(not_helping));
  return known;
}

const std::vector<Mismatch>& Collectives::mismatches_on(const job::Rank& member,
                                                        const job::Comm& comm) const {
  const auto [known, is_new] = mismatches_.try_emplace(comm.id);
  if (is_new) known->second = compare_calls(world_, comm.id, members(member, comm));
  return known->second;
}

const Mismatch* Collectives::first_mismatch(const job::Rank& member, const job::Comm& comm, uint64_t number,
                                            bool have_all_entered) const {
  const std::vector<Mismatch>& all = mismatches_on(member, comm);
  const auto fatal =
      std::ranges::find_if(all, [&](const Mismatch& one) { return one.number <= number && one.is_fatal(); });
  // A skipped call may show first as another size, of the same function.
  if (fatal != all.end()) return &*std::ranges::find(all, fatal->culprits, &Mismatch::culprits);
  // The other aspects explain only what nothing else does.
  if (!have_all_entered) return nullptr;
  if (std::optional<Mismatch> counts = compare_counts(world_, comm, number))
    return &(count_mismatches_[{comm.id, number}] = std::move(*counts));
  const auto latest =
      std::find_if(all.rbegin(), all.rend(), [&](const Mismatch& one) { return one.number <= number; });
  return latest != all.rend() ? &*latest : nullptr;
}

const Mismatch* Collectives::mismatch_in(const job::Rank& member, const job::Comm& comm,
                                         uint64_t number) const {
  if (!can_be_compared(comm)) return nullptr;
  if (const Mismatch* earlier = attendance(member, comm, number).mismatch;
      earlier != nullptr && (earlier->is_fatal() || earlier->aspect == Mismatch::Aspect::counts))
    return earlier;
  for (const Mismatch& one : mismatches_on(member, comm))
    if (one.number == number) return &one;
  return nullptr;
}

}  // namespace ranktape::diagnose
