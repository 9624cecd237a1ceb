// Compares what the members of a communicator gave to the same collective, and finds the odd ones.
#include "diagnose/joins/collectives.h"

namespace ranktape::diagnose {
namespace {

using Aspect = Mismatch::Aspect;
constexpr std::array kCallAspects = {Aspect::call, Aspect::root, Aspect::size, Aspect::reduction};

// Nothing where the member need not agree with the others.
std::optional<uint64_t> value_of(const job::Collective& call, Aspect aspect) {
  switch (aspect) {
    case Aspect::call: return static_cast<uint64_t>(call.call);
    case Aspect::root: return static_cast<uint64_t>(call.root);
    case Aspect::size: return call.bytes != tape::kNoSize ? std::optional(call.bytes) : std::nullopt;
    default: return call.reduction;
  }
}

// The call after which a member can enter no more collectives on `comm`, if it has made one.
std::optional<job::Collective> last_call_on(const job::Rank& rank, const job::Comm& comm) {
  if (comm.freed != 0 && comm.kind == tape::CommKind::communicator)
    return job::Collective{.call = tape::is_persistent(comm.call) ? tape::Call::MPI_Request_free
                                                                  : tape::Call::MPI_Comm_free};
  if (rank.phase < tape::Phase::finalizing) return std::nullopt;
  const job::Thread* thread = rank.main_thread();
  const bool ends_session = thread != nullptr && thread->call.call == tape::Call::MPI_Session_finalize;
  // Another session may follow.
  if (ends_session && rank.phase == tape::Phase::finalized && !rank.end.is_dead) return std::nullopt;
  return job::Collective{.site = thread != nullptr ? thread->call.site : 0,
                         .call = ends_session ? tape::Call::MPI_Session_finalize : tape::Call::MPI_Finalize};
}

// All calls with one number. Their ranks are listed only in a second pass, and only if they differ.
struct Round {
  std::array<std::optional<uint64_t>, kCallAspects.size()> firsts;
  std::optional<Aspect> differs;
  std::map<uint64_t, Side> sides;

  void compare(const job::Collective& call) {
    for (const Aspect aspect : kCallAspects) {
      const std::optional<uint64_t> value = value_of(call, aspect);
      std::optional<uint64_t>& first = firsts[static_cast<size_t>(aspect)];
      if (!first) first = value;
      if (value && value != first) differs = std::min(aspect, differs.value_or(aspect));
    }
  }

  void take_side(int32_t rank, const job::Collective& call) {
    if (const std::optional<uint64_t> value = differs ? value_of(call, *differs) : std::nullopt)
      sides.try_emplace(*value, Side{call}).first->second.ranks.push_back(rank);
  }
};

// With three sides, all but a clear majority are wrong.
void choose_minority(Mismatch& mismatch, size_t members) {
  const size_t most = mismatch.sides.back().ranks.size();
  const bool is_tie = mismatch.sides[mismatch.sides.size() - 2].ranks.size() == most;
  mismatch.is_clear = 2 * most > members;
  if (const int32_t root = mismatch.sides[0].call.root;
      is_tie && mismatch.aspect == Aspect::size && root >= 0) {
    mismatch.culprits = {root};
    return;
  }
  for (const Side& side : mismatch.sides)
    if (is_tie || side.ranks.size() < most) append(mismatch.culprits, side.ranks);
  mismatch.culprits = sorted(std::move(mismatch.culprits));
}

void choose_miscounter(Mismatch& mismatch, size_t members) {
  const job::Collective& call = mismatch.sides[0].call;
  const bool has_witnesses = mismatch.imbalance.is_one_block && members > 2;
  if (call.root >= 0) {
    mismatch.culprits = {call.root};
  } else if (has_witnesses && tape::has_single_count(call.call)) {
    // A sender that gives one count for all has the other receivers on its side.
    mismatch.culprits = mismatch.sides[1].ranks;
  } else if (has_witnesses && tape::has_reduction(call.call)) {
    // In a reduction all members give the whole table.
    mismatch.culprits = mismatch.sides[0].ranks;
  } else {
    for (const Side& side : mismatch.sides) append(mismatch.culprits, side.ranks);
    mismatch.culprits = sorted(std::move(mismatch.culprits));
  }
  const bool is_one_against_several = mismatch.imbalance.parties.size() == 1;
  mismatch.is_clear = mismatch.culprits.size() == 1 &&
                      (call.root >= 0 ? is_one_against_several : is_one_against_several || has_witnesses);
}

}  // namespace

void choose_culprits(Mismatch& mismatch, size_t members) {
  std::ranges::sort(mismatch.sides, {},
                    [](const Side& side) { return std::pair(side.ranks.size(), side.ranks[0]); });
  choose_minority(mismatch, members);
}

std::vector<Mismatch> compare_calls(const job::World& world, job::CommId comm, const RankSet& members) {
  std::map<uint64_t, Round> rounds;
  const auto for_each_member = [&](auto visit) {
    for (const int32_t number : members)
      if (const job::Rank* rank = world.find(number); rank != nullptr && rank->comm(comm) != nullptr)
        visit(*rank, *rank->comm(comm));
  };
  // A member that has left for good counts as having made its last call in place of the others' next one.
  const auto visit_last_call = [&](const job::Rank& rank, const job::Comm& own, auto visit) {
    const std::optional<job::Collective> last = last_call_on(rank, own);
    if (const auto next = last ? rounds.upper_bound(own.collectives_entered) : rounds.end();
        next != rounds.end())
      visit(next->second, last.value_or(job::Collective{}));
  };
  for_each_member([&](const job::Rank&, const job::Comm& own) {
    for (const job::Collective& call : own.history) rounds[call.number].compare(call);
  });
  for_each_member([&](const job::Rank& rank, const job::Comm& own) {
    visit_last_call(rank, own, [](Round& round, const job::Collective& call) { round.compare(call); });
  });
  if (std::ranges::none_of(rounds, [](const auto& one) { return one.second.differs.has_value(); })) return {};
  for_each_member([&](const job::Rank& rank, const job::Comm& own) {
    for (const job::Collective& call : own.history) rounds[call.number].take_side(rank.rank, call);
    visit_last_call(rank, own,
                    [&](Round& round, const job::Collective& call) { round.take_side(rank.rank, call); });
  });

  std::vector<Mismatch> found;
  for (auto& [number, round] : rounds) {
    if (!round.differs) continue;
    Mismatch& mismatch = found.emplace_back(Mismatch{comm, number, *round.differs});
    for (auto& [value, side] : round.sides) mismatch.sides.push_back(std::move(side));
    choose_culprits(mismatch, members.size());
  }
  return found;
}

std::optional<Mismatch> compare_counts(const job::World& world, const job::Comm& comm, uint64_t number) {
  if (number == 0 || comm.counted.empty()) return std::nullopt;
  Mismatch mismatch{comm.id, number, Aspect::counts};
  std::vector<job::CountSums> sums;
  std::vector<Side> all;
  for (const int32_t member : comm.members.members()) {
    const job::Rank* rank = world.find(member);
    const job::Comm* theirs = rank != nullptr ? rank->comm(comm.id) : nullptr;
    if (theirs == nullptr) return std::nullopt;
    const auto counted = std::ranges::find_if(
        theirs->counted, [&](const job::CountedCollectives& one) { return one.covers(number); });
    if (counted == theirs->counted.end()) return std::nullopt;
    job::Collective call = counted->last;
    call.number = number;
    if (!all.empty() && (call.call != all[0].call.call || call.root != all[0].call.root)) return std::nullopt;
    sums.push_back(counted->sums);
    all.push_back({call, {member}, counted->sums});
    mismatch.most_bytes = std::max({mismatch.most_bytes, counted->sums.sent, counted->sums.received});
  }
  const std::optional<Imbalance> imbalance = imbalance_of(sums);
  if (!imbalance) return std::nullopt;
  mismatch.imbalance = *imbalance;
  for (const size_t position : imbalance->parties) mismatch.sides.push_back(all[position]);
  if (mismatch.sides.empty()) mismatch.sides = std::move(all);
  choose_miscounter(mismatch, sums.size());
  return mismatch;
}

}  // namespace ranktape::diagnose
