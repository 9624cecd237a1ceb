#include "diagnose/collectives.h"

#include <algorithm>
#include <optional>

#include "job/activity.h"

namespace ranktape::diagnose {
namespace {

using Aspect = Mismatch::Aspect;
using Calls = std::vector<std::pair<int32_t, tape::Collective>>;

uint64_t value_of(const tape::Collective& call, Aspect aspect) {
  switch (aspect) {
    case Aspect::call: return static_cast<uint64_t>(call.call);
    case Aspect::root: return static_cast<uint64_t>(call.root);
    case Aspect::size: return call.bytes;
    default: return call.reduction;
  }
}

std::vector<int32_t> culprits_of(const Mismatch& mismatch) {
  std::vector<int32_t> culprits;
  // With three sides, all but a clear majority are wrong.
  const size_t most = mismatch.sides.back().ranks.size();
  const bool is_tie = mismatch.sides[mismatch.sides.size() - 2].ranks.size() == most;
  const int32_t root = mismatch.sides[0].call.root;
  if (is_tie && mismatch.aspect == Aspect::size && root >= 0) return {root};
  for (const Side& side : mismatch.sides)
    if (is_tie || side.ranks.size() < most)
      culprits.insert(culprits.end(), side.ranks.begin(), side.ranks.end());
  std::sort(culprits.begin(), culprits.end());
  return culprits;
}

std::optional<Mismatch> disagreement(uint64_t comm, uint64_t order, const Calls& calls) {
  for (const Aspect aspect : {Aspect::call, Aspect::root, Aspect::size, Aspect::reduction}) {
    std::map<uint64_t, Side> sides;
    for (const auto& [rank, call] : calls)
      if (aspect != Aspect::size || call.bytes != tape::kNoSize)
        sides.try_emplace(value_of(call, aspect), Side{call, {}}).first->second.ranks.push_back(rank);
    if (sides.size() < 2) continue;
    Mismatch mismatch{.comm = comm, .order = order, .aspect = aspect};
    for (auto& [value, side] : sides) {
      std::sort(side.ranks.begin(), side.ranks.end());
      mismatch.sides.push_back(std::move(side));
    }
    std::sort(mismatch.sides.begin(), mismatch.sides.end(), [](const Side& a, const Side& b) {
      return std::pair(a.ranks.size(), a.ranks[0]) < std::pair(b.ranks.size(), b.ranks[0]);
    });
    mismatch.culprits = culprits_of(mismatch);
    return mismatch;
  }
  return std::nullopt;
}

std::vector<int32_t> culprits_of_counts(const Mismatch& mismatch, size_t members) {
  const tape::Collective& call = mismatch.sides[0].call;
  if (call.root >= 0) return {call.root};
  if (mismatch.imbalance.is_one_block && members > 2) {
    const std::string_view arguments = tape::info(call.call).arguments;
    // A sender that gives one count for all has the other receivers on its side.
    if (arguments.find('n') != std::string_view::npos) return mismatch.sides[1].ranks;
    // In a reduction all members give the whole table.
    if (arguments.find('O') != std::string_view::npos) return mismatch.sides[0].ranks;
  }
  std::vector<int32_t> culprits;
  culprits.reserve(mismatch.sides.size());
  for (const Side& side : mismatch.sides) culprits.push_back(side.ranks[0]);
  std::sort(culprits.begin(), culprits.end());
  return culprits;
}

// The call after which a member can enter no more collectives on `comm`, if it has made one.
std::optional<tape::Collective> farewell(const job::Rank& rank, const tape::Comm& comm) {
  if (comm.freed != 0 && comm.kind == tape::CommKind::communicator)
    return tape::Collective{0, 0, tape::kNoSize, tape::kNoPeer, tape::Call::MPI_Comm_free};
  if (rank.tape.process.phase < tape::Phase::finalizing) return std::nullopt;
  const tape::Thread* thread = rank.main_thread();
  return tape::Collective{0, thread != nullptr ? thread->call.site : 0, tape::kNoSize, tape::kNoPeer,
                          tape::Call::MPI_Finalize};
}

bool has_left_pending(const job::Rank& rank, uint64_t comm, uint64_t order) {
  return job::state_of(rank) == "outside" &&
         std::any_of(rank.tape.requests.begin(), rank.tape.requests.end(), [&](const tape::Request& request) {
           return request.operation.action == tape::Action::collective && request.operation.comm == comm &&
                  request.operation.order <= order;
         });
}

}  // namespace

RankSet make_set(std::vector<int32_t> ranks) {
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return std::make_shared<const std::vector<int32_t>>(std::move(ranks));
}

bool contains(const RankSet& set, int32_t rank) {
  return set && std::binary_search(set->begin(), set->end(), rank);
}

Collectives::Collectives(const job::World& world) : world_(world) {
  for (const job::Rank& rank : world.ranks)
    for (const tape::Comm& comm : rank.tape.comms) entries_[{rank.rank, comm.id}] = &comm;
}

const tape::Comm* Collectives::entry(int32_t rank, uint64_t comm) const {
  const auto found = entries_.find({rank, comm});
  return found != entries_.end() ? found->second : nullptr;
}

RankSet Collectives::members(const job::Rank& member, const tape::Comm& comm) {
  // Each rank has its own MPI_COMM_SELF, and its own children of that, under one id.
  if (comm.members.size == 1 && comm.remote.size == 0) return make_set({member.rank});
  RankSet& known = members_[comm.id];
  if (known) return known;
  std::vector<int32_t> ranks = member.tape.members(comm.members);
  const std::vector<int32_t> remote = member.tape.members(comm.remote);
  ranks.insert(ranks.end(), remote.begin(), remote.end());
  std::erase_if(ranks, [&](int32_t rank) { return rank < 0 || rank >= world_.size; });
  return known = make_set(std::move(ranks));
}

RankSet Collectives::sources(const job::Rank& member, const tape::Comm& comm) {
  if (comm.remote.size == 0) return members(member, comm);
  std::vector<int32_t> ranks = member.tape.members(comm.remote);
  std::erase_if(ranks, [&](int32_t rank) { return rank < 0 || rank >= world_.size; });
  RankSet& known = remote_[{comm.id, ranks.empty() ? -1 : ranks[0]}];
  return known ? known : known = make_set(std::move(ranks));
}

const Attendance& Collectives::attendance(const job::Rank& member, const tape::Comm& comm, uint64_t order) {
  Attendance& known = attendance_[{comm.id, order}];
  if (known.missing) return known;
  std::vector<int32_t> missing;
  std::vector<int32_t> not_helping;
  const RankSet all = members(member, comm);
  for (const int32_t number : *all) {
    const job::Rank* rank = world_.find(number);
    const tape::Comm* theirs = entry(number, comm.id);
    if (theirs == nullptr || theirs->entered < order) {
      missing.push_back(number);
      // Without an entry it has not made the communicator yet, or has freed and forgotten it.
      known.certain = known.certain &&
                      (theirs != nullptr || (order == 1 && comm.call == tape::Call::MPI_Comm_create_group));
    } else if (rank->is_stopped() || has_left_pending(*rank, comm.id, order)) {
      not_helping.push_back(number);
    }
  }
  known.missing = make_set(std::move(missing));
  known.not_helping = make_set(std::move(not_helping));
  return known;
}

std::vector<Mismatch> Collectives::compare(const job::Rank& member, const tape::Comm& comm) {
  std::map<uint64_t, Calls> by_order;
  const RankSet all = members(member, comm);
  for (const int32_t rank : *all) {
    const tape::Comm* theirs = entry(rank, comm.id);
    if (theirs == nullptr) continue;
    for (const tape::Collective& call : theirs->history)
      if (call.order != 0 && call.order <= theirs->entered) by_order[call.order].emplace_back(rank, call);
  }
  for (const int32_t rank : *all) {
    const tape::Comm* theirs = entry(rank, comm.id);
    const std::optional<tape::Collective> last =
        theirs != nullptr ? farewell(*world_.find(rank), *theirs) : std::nullopt;
    if (const auto next = last ? by_order.upper_bound(theirs->entered) : by_order.end();
        next != by_order.end())
      next->second.emplace_back(rank, *last);
  }
  std::vector<Mismatch> found;
  for (const auto& [order, calls] : by_order)
    if (std::optional<Mismatch> mismatch = disagreement(comm.id, order, calls))
      found.push_back(std::move(*mismatch));
  return found;
}

const std::vector<Mismatch>& Collectives::mismatches_on(const job::Rank& member, const tape::Comm& comm) {
  const auto [known, is_new] = mismatches_.try_emplace(comm.id);
  if (is_new) known->second = compare(member, comm);
  return known->second;
}

const Mismatch* Collectives::uneven_allocation(const job::Rank& member) {
  const tape::Comm* all = entry(member.rank, tape::kAllPes);
  if (all == nullptr) return nullptr;
  for (const Mismatch& one : mismatches_on(member, *all))
    if (one.aspect == Aspect::size && is_allocation(one.sides[0].call.call)) return &one;
  return nullptr;
}

std::optional<Mismatch> Collectives::compare_counts(const job::Rank& member, const tape::Comm& comm,
                                                    uint64_t order) const {
  Mismatch mismatch{.comm = comm.id, .order = order, .aspect = Aspect::counts};
  std::vector<tape::Tally> tallies;
  std::vector<Side> all;
  for (const int32_t rank : member.tape.members(comm.members)) {
    const tape::Comm* theirs = entry(rank, comm.id);
    if (theirs == nullptr || order == 0) return std::nullopt;
    const auto* tally =
        std::ranges::find_if(theirs->tallies, [&](const tape::Tally& one) { return one.covers(order); });
    if (tally == theirs->tallies.end()) return std::nullopt;
    tape::Collective call = tally->last;
    call.order = order;
    if (!all.empty() && (call.call != all[0].call.call || call.root != all[0].call.root)) return std::nullopt;
    tallies.push_back(*tally);
    all.push_back({call, {rank}, *tally});
    mismatch.most_bytes = std::max({mismatch.most_bytes, tally->sent, tally->received});
  }
  const std::optional<Imbalance> imbalance = imbalance_of(tallies);
  if (!imbalance) return std::nullopt;
  mismatch.imbalance = *imbalance;
  for (const size_t position : imbalance->parties) mismatch.sides.push_back(all[position]);
  if (mismatch.sides.empty()) mismatch.sides = std::move(all);
  mismatch.culprits = culprits_of_counts(mismatch, tallies.size());
  return mismatch;
}

const Mismatch* Collectives::mismatch(const job::Rank& member, const tape::Comm& comm, uint64_t order) {
  if ((comm.flags & tape::Comm::kNameless) != 0 || comm.members.size + comm.remote.size < 2) return nullptr;
  const std::vector<Mismatch>& all = mismatches_on(member, comm);
  const auto fatal = std::find_if(all.begin(), all.end(), [&](const Mismatch& one) {
    return one.order <= order && one.aspect <= Aspect::root;
  });
  // A skipped call may show first as another size, of the same function.
  if (fatal != all.end())
    return &*std::find_if(all.begin(), all.end(),
                          [&](const Mismatch& one) { return one.culprits == fatal->culprits; });
  // Programs get away with other sizes for years, so those explain only what nothing else does.
  if (!attendance(member, comm, order).missing->empty()) return nullptr;
  const auto [counts, is_uncompared] = count_mismatches_.try_emplace({comm.id, order});
  if (is_uncompared) counts->second = compare_counts(member, comm, order);
  if (const std::optional<Mismatch>& found = counts->second) return &*found;
  const auto latest =
      std::find_if(all.rbegin(), all.rend(), [&](const Mismatch& one) { return one.order <= order; });
  return latest != all.rend() ? &*latest : nullptr;
}

const Mismatch* Collectives::mismatch_in(const job::Rank& member, const tape::Comm& comm, uint64_t order) {
  if (const Mismatch* earlier = mismatch(member, comm, order);
      earlier != nullptr && (earlier->aspect <= Aspect::root || earlier->aspect == Aspect::counts))
    return earlier;
  for (const Mismatch& one : mismatches_[comm.id])
    if (one.order == order) return &one;
  return nullptr;
}

}  // namespace ranktape::diagnose
