// collective-mismatch: the members of a communicator disagree about a collective, or groups of ranks wait for
// each other in collectives on different communicators.
#include <set>

#include "diagnose/symptom.h"

namespace ranktape::diagnose {
namespace {

using Crossed = CollectiveMismatch::Crossed;

Explanation disagreement(const AnalyzedWorld& world, const Mismatch& mismatch) {
  const auto odd = std::ranges::find_if(mismatch.sides, [&](const Side& side) {
    return std::ranges::binary_search(side.ranks, mismatch.culprits[0]);
  });
  const Side& side = odd != mismatch.sides.end() ? *odd : mismatch.sides[0];
  const job::Rank& rank = *world.find(side.ranks[0]);
  return {.facts = CollectiveMismatch{&mismatch},
          .culprits = mismatch.culprits,
          .doubt = mismatch.is_clear ? Doubt::none : Doubt::tie,
          .blame = job::Blame::program,
          .spot = {&rank, side.call.site, rank.main_tid()}};
}

// Whether a rank's earlier calls at its present line were on the communicator of `awaited`, and none on its
// own.
bool has_changed_from(const AnalyzedWorld& world, const WaitEdge& edge, const job::Operation& awaited) {
  const job::Operation& own = edge.operation();
  const job::Rank& rank = edge.rank();
  // An optimizer may give one line several sites.
  const auto is_at_own_line = [&](job::Site site) {
    return site == own.site ||
           (world.line_key(rank, site) != 0 && world.line_key(rank, site) == world.line_key(rank, own.site));
  };
  const auto has_called_in = [&](const job::Operation& next) {
    const job::Comm* comm = rank.comm(next.comm);
    return comm != nullptr && std::ranges::any_of(comm->history, [&](const job::Collective& call) {
             return call.call == own.call && call.number < next.collective_number &&
                    is_at_own_line(call.site);
           });
  };
  return own.call == awaited.call && own.comm != awaited.comm && !has_called_in(own) &&
         has_called_in(awaited);
}

// The edge of the one rank that calls at its peers' line, but with a communicator that it has not used there
// before, and the edge of one of those peers. Empty unless there is just one.
std::vector<WaitEdge> changed_habit(const AnalyzedWorld& world, std::span<const WaitEdge> edges) {
  std::map<int32_t, const WaitEdge*> by_rank;
  for (const WaitEdge& edge : edges) by_rank[edge.rank().rank] = &edge;
  std::map<int32_t, const WaitEdge*> waiter_for;  // by the rank that changed
  std::set<std::pair<job::CommId, uint64_t>> seen;
  for (const WaitEdge& waiter : edges) {
    if (!seen.insert({waiter.operation().comm, waiter.operation().collective_number}).second) continue;
    for (const int32_t rank : waiter.need->awaited)
      if (const auto absent = by_rank.find(rank);
          absent != by_rank.end() && has_changed_from(world, *absent->second, waiter.operation()))
        waiter_for[rank] = &waiter;
  }
  if (waiter_for.size() != 1) return {};
  const WaitEdge& changed = *by_rank[waiter_for.begin()->first];
  const WaitEdge& waiter = *waiter_for.begin()->second;
  // If it waits only for those who wait for it, they may as well have made one call too many.
  const bool waits_only_for_them = std::ranges::all_of(changed.need->awaited, [&](int32_t other) {
    return by_rank.contains(other) && by_rank[other]->operation().comm == waiter.operation().comm;
  });
  return waits_only_for_them ? std::vector<WaitEdge>() : std::vector{changed, waiter};
}

// The smallest first.
std::vector<Crossed::Group> groups_by_collective(std::span<const WaitEdge> edges) {
  std::map<std::pair<job::CommId, uint64_t>, Crossed::Group> by_call;
  for (const WaitEdge& edge : edges)
    by_call.try_emplace({edge.operation().comm, edge.operation().collective_number}, Crossed::Group{edge})
        .first->second.ranks.push_back(edge.rank().rank);
  std::vector<Crossed::Group> groups;
  groups.reserve(by_call.size());
  for (auto& [call, group] : by_call) groups.push_back({group.edge, sorted(std::move(group.ranks))});
  std::ranges::sort(groups, {},
                    [](const Crossed::Group& one) { return std::pair(one.ranks.size(), one.ranks[0]); });
  return groups;
}

// The disagreement behind an error that a collective raised, or has just returned.
const Mismatch* mismatch_behind_error(const Symptom& symptom) {
  const job::Rank& rank = symptom.rank;
  const Collectives& collectives = symptom.world.collectives;
  for (const job::Operation& operation : rank.operations)
    if (const job::Comm* comm = rank.comm(operation.comm);
        comm != nullptr && operation.is_collective() && operation.awaited_by == symptom.end.tid)
      if (const Mismatch* mismatch = collectives.mismatch_in(rank, *comm, operation.collective_number))
        return mismatch;
  const job::CallError* error = error_before_end(rank);
  for (const job::Comm& comm : rank.comms)
    if (error != nullptr && !comm.history.empty() && comm.history.back().call == error->call &&
        comm.history.back().site == error->site)
      return collectives.mismatch_in(rank, comm, comm.collectives_entered);
  return nullptr;
}

// Once PEs have allocated different sizes, their later variables lie at different offsets, and writes miss
// them.
const Mismatch* mismatch_behind_memory_wait(const AnalyzedWorld& world, const WaitUnsatisfied& wait) {
  const job::Rank& rank = wait.waiter.rank();
  const job::Comm* all = rank.comm(tape::kAllPes);
  if (all == nullptr || !wait.writes.empty() ||
      world.details(rank).loaded_binary_at(wait.waiter.operation().buffer) != nullptr)
    return nullptr;
  for (const Mismatch& one : world.collectives.mismatches_on(rank, *all))
    if (one.aspect == Mismatch::Aspect::size && tape::has_trait(one.sides[0].call.call, tape::kAllocates))
      return &one;
  return nullptr;
}

bool is_deadlock_in_collectives(const AnalyzedWorld& world, const Explanation& symptom) {
  const auto is_in_collective = [](const job::Thread& one) {
    return one.is_inside && one.call.is_collective();
  };
  return symptom.is<Deadlock>() && std::ranges::all_of(symptom.culprits, [&](int32_t number) {
           const job::Rank* rank = world.find(number);
           return rank != nullptr && std::ranges::any_of(rank->threads, is_in_collective);
         });
}

// The library matches such collectives in whatever order they come, so any failure in it may follow, on any
// rank.
std::optional<Explanation> concurrent_collectives(const AnalyzedWorld& world, const Explanation& symptom) {
  if (!(symptom.is<CollectiveMismatch>() || is_deadlock_in_collectives(world, symptom) ||
        (symptom.is<Stall, Signal, LibraryError>() && symptom.blame == job::Blame::unknown) ||
        (symptom.is<LibraryError>() &&
         tape::is_collective(tape::role(world.find(symptom.culprits[0])->end.call)))))
    return std::nullopt;
  CollectiveMismatch::Concurrent first{};
  Ranks culprits;
  for (const job::Rank& rank : world.ranks) {
    for (const job::Incident& incident : rank.incidents) {
      if (incident.as<job::ConcurrentCollective>() == nullptr) continue;
      culprits.push_back(rank.rank);
      if (first.rank == nullptr || incident.first < first.incident->first) first = {&rank, &incident};
    }
  }
  if (first.rank == nullptr) return std::nullopt;
  // A deadlock may also be a second mistake.
  return Explanation{.facts = CollectiveMismatch{first},
                     .culprits = sorted(std::move(culprits)),
                     .doubt = symptom.is<Deadlock>() ? Doubt::circumstantial : Doubt::none};
}

// A wait for a message may come of an earlier parting, unless a message that was sent in its place explains
// it.
bool may_follow_parting(const Explanation& symptom) {
  const auto* unmatched = std::get_if<UnmatchedMessage>(&symptom.facts);
  const auto* receive =
      unmatched != nullptr ? std::get_if<UnmatchedMessage::Receive>(&unmatched->how) : nullptr;
  return receive != nullptr ? receive->near_misses.empty() : symptom.is<CollectiveMismatch, Deadlock>();
}

std::optional<Divergence> divergence_behind(const AnalyzedWorld& world, const Explanation& symptom) {
  const auto* facts = std::get_if<CollectiveMismatch>(&symptom.facts);
  if (const auto* mismatch = facts != nullptr ? std::get_if<const Mismatch*>(&facts->how) : nullptr) {
    const job::Rank& rank = *world.find((*mismatch)->sides[0].ranks[0]);
    std::optional<Divergence> found = find_divergence(world, rank, *rank.comm((*mismatch)->comm), true);
    return found && found->surplus.number < (*mismatch)->number ? found : std::nullopt;
  }
  const job::Rank* rank =
      may_follow_parting(symptom) && !symptom.culprits.empty() ? world.find(symptom.culprits[0]) : nullptr;
  for (const job::Comm& comm : rank != nullptr ? std::span(rank->comms) : std::span<const job::Comm>())
    if (std::optional<Divergence> found = comm.freed == 0 && comm.collectives_entered != 0
                                              ? find_divergence(world, *rank, comm, false)
                                              : std::nullopt)
      return found;
  return std::nullopt;
}

std::optional<Explanation> first_parting(const AnalyzedWorld& world, const Explanation& symptom) {
  const std::optional<Divergence> found = divergence_behind(world, symptom);
  if (!found) return std::nullopt;
  const Ranks& more = found->more.ranks;
  const Ranks& fewer = found->fewer.ranks;
  Ranks culprits = more.size() <= fewer.size() ? more : fewer;
  if (more.size() == fewer.size()) append(culprits, fewer);
  return Explanation{.facts = CollectiveMismatch{*found},
                     .culprits = sorted(std::move(culprits)),
                     .doubt = more.size() == fewer.size() ? Doubt::tie
                              : found->has_rejoined       ? Doubt::none
                                                          : Doubt::circumstantial};
}

}  // namespace

std::optional<Claim> CollectiveMismatch::weigh(const WaitGraph& graph, const Root& root) {
  if (root.shape == Root::Shape::dead_end && root.edges[0].is(Dependency::agreement))
    return Claim{Clue::kRecorded, {root.edges[0]}, root.edges[0].need->mismatch};
  const auto is_collective = [](const WaitEdge& edge) { return edge.is(Dependency::members); };
  if (root.shape != Root::Shape::cycle || !std::ranges::all_of(root.edges, is_collective))
    return std::nullopt;
  if (std::vector<WaitEdge> pair = changed_habit(graph.world, root.edges); !pair.empty())
    return Claim{Clue::kChangedHabit, std::move(pair)};
  std::set<job::CommId> comms;
  for (const WaitEdge& edge : root.edges) comms.insert(edge.operation().comm);
  // With a communicator for each rank there is no odd one out, but a ring.
  if (comms.size() > 2 && comms.size() >= root.ranks.size()) return std::nullopt;
  return Claim{Clue::kOddGroup, root.edges};
}

Explanation CollectiveMismatch::of_waits(const WaitGraph& graph, const Claim& claim) {
  const WaitEdge& first = claim.edges[0];
  if (first.is(Dependency::agreement)) return disagreement(graph.world, *first.need->mismatch);
  Crossed crossed{groups_by_collective(claim.edges), claim.clues == Clue::kChangedHabit};
  Ranks culprits;
  if (crossed.has_changed_habit) {
    culprits = {first.rank().rank};
    if (crossed.groups[0].ranks != culprits) std::ranges::reverse(crossed.groups);
  } else {
    for (const Crossed::Group& group : crossed.groups)
      if (group.ranks.size() == crossed.groups[0].ranks.size()) append(culprits, group.ranks);
  }
  const Spot spot = Spot::of(crossed.groups[0].edge);
  return {.facts = CollectiveMismatch{std::move(crossed)},
          .culprits = sorted(std::move(culprits)),
          .doubt = Doubt::crossed,
          .blame = job::Blame::program,
          .spot = spot};
}

std::optional<Explanation> CollectiveMismatch::behind_all(const AnalyzedWorld& world,
                                                          const Explanation* symptom) {
  if (symptom == nullptr) return std::nullopt;
  std::optional<Explanation> found = concurrent_collectives(world, *symptom);
  if (!found) found = first_parting(world, *symptom);
  if (!found) return std::nullopt;
  found->blame = job::Blame::program;
  found->is_proven = symptom->is_proven;
  found->outcome = symptom->outcome;
  found->victims = symptom->victims;
  append(found->victims, symptom->culprits);
  return found;
}

std::optional<Explanation> CollectiveMismatch::behind(const Symptom& symptom) {
  const auto* wait = std::get_if<WaitUnsatisfied>(&symptom.plain.facts);
  const Mismatch* mismatch = symptom.plain.is<LibraryError>() ? mismatch_behind_error(symptom)
                             : wait != nullptr ? mismatch_behind_memory_wait(symptom.world, *wait)
                                               : nullptr;
  if (mismatch == nullptr) return std::nullopt;
  Explanation found = disagreement(symptom.world, *mismatch);
  found.clues = Clue::kRecorded;
  found.is_proven = true;
  return found;
}

}  // namespace ranktape::diagnose
