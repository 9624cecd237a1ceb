// wait-unsatisfied: a PE of OpenSHMEM waits for a variable that nobody writes, or not with that value.
#include <set>

#include "diagnose/explanation.h"

namespace ranktape::diagnose {
namespace {

using WritesByTarget = std::map<int32_t, std::vector<RemoteWrite>>;

// Where a value is handed from PE to PE, it stopped at the one that was written and wrote no other.
std::optional<WaitEdge> end_of_relay(const WaitGraph& graph, const WritesByTarget& written,
                                     uint64_t variable) {
  std::set<int32_t> writers;
  for (const auto& [target, writes] : written)
    for (const RemoteWrite& write : writes) writers.insert(write.writer->rank);
  std::vector<WaitEdge> ends;
  for (const auto& [target, writes] : written)
    if (graph.world.is_rank(target) && !writers.contains(target))
      for (const WaitEdge& edge : graph.edges_of(target))
        if (edge.is(Dependency::memory) && edge.operation().variable == variable) ends.push_back(edge);
  return ends.size() == 1 ? std::optional(ends[0]) : std::nullopt;
}

// Where one PE collects from the others, those that are still to write.
Ranks silent_minority(const AnalyzedWorld& world, const WaitUnsatisfied& facts) {
  std::set<int32_t> writers{facts.waiter.rank().rank};
  for (const RemoteWrite& write : facts.writes) writers.insert(write.writer->rank);
  Ranks silent;
  for (const job::Rank& rank : world.ranks)
    if (!writers.contains(rank.rank)) silent.push_back(rank.rank);
  return silent.size() + 1 < writers.size() ? silent : Ranks();
}

// A write to the wrong PE leaves that one with more writers than the others have.
void add_writes_elsewhere(const AnalyzedWorld& world, const WritesByTarget& written, WaitUnsatisfied& facts) {
  facts.written_elsewhere = written.size();
  const auto crowded =
      std::ranges::max_element(written, {}, [](const auto& one) { return one.second.size(); });
  if (crowded != written.end() && (crowded->second.size() > 1 || written.size() == 1))
    facts.misdirected = crowded->second;
  const auto outside = std::ranges::find(world.ranks, job::State::outside, &job::Rank::state);
  if (outside != world.ranks.end()) facts.outside = &*outside;
}

}  // namespace

// It explains a root that it is in, and one that is a writer which has gone its own way.
std::optional<Claim> WaitUnsatisfied::weigh(const WaitGraph& /*graph*/, const Root& root) {
  std::vector<WaitEdge> waiters = edges_for(Dependency::memory, root.edges);
  if (waiters.empty()) return std::nullopt;
  return Claim{Clue::kRecorded, std::move(waiters), &Claim::kAllAlike};
}

Explanation WaitUnsatisfied::of_waits(const WaitGraph& graph, const Claim& claim) {
  const AnalyzedWorld& world = graph.world;
  WaitEdge first =
      *std::ranges::min_element(claim.edges, {}, [](const WaitEdge& one) { return one.operation().since; });
  const WritesByTarget written =
      first.need->awaited.empty() ? world.writes.into_all(first.operation()) : WritesByTarget();
  first = end_of_relay(graph, written, first.operation().variable).value_or(first);
  WaitUnsatisfied facts{first, world.writes.into(first.rank().rank, first.operation())};
  Ranks culprits = first.need->awaited.list();
  if (!facts.writes.empty()) {
    facts.silent = silent_minority(world, facts);
  } else {
    add_writes_elsewhere(world, written, facts);
    // Waits for other variables may only follow from this one.
    for (const WaitEdge& edge : claim.edges)
      if (edge.need->awaited.empty() && edge.operation().variable == first.operation().variable)
        culprits.push_back(edge.rank().rank);
  }
  return {std::move(facts), sorted(std::move(culprits)), Doubt::unseen_write, job::Blame::program};
}

}  // namespace ranktape::diagnose
