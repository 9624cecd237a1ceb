#include "diagnose/blame.h"

#include <algorithm>

namespace ranktape::diagnose {
namespace {

// Lower is the better explanation.
int weakness(const Need& need, bool is_stuck) {
  if (need.want == Want::unknown) return 5;
  if (need.want == Want::progress) return need.blamed && !need.blamed->empty() ? 4 : 5;
  return (is_stuck ? 0 : 2) + (need.maybe_done ? 1 : 0);
}

std::vector<Reason> best_reasons(std::span<const Wait> waits, const Proof& proof) {
  std::vector<Reason> reasons;
  for (const Wait& wait : waits) {
    const auto weakness_of = [&](const Need& need) {
      return weakness(need, proof.is_stuck(wait.rank->rank) && proof.is_stuck(need));
    };
    int least = INT32_MAX;
    for (const Need& need : wait.needs) least = std::min(least, weakness_of(need));
    for (const Need& need : wait.needs)
      if (weakness_of(need) == least) reasons.push_back({&wait, &need});
  }
  return reasons;
}

// A mismatch and an unanswered flush are causes in themselves, whatever the ranks concerned wait for.
bool ends_search(const Scene& scene, const Need& need) {
  if (need.want != Want::target) return need.want == Want::agreement;
  return std::none_of(need.blamed->begin(), need.blamed->end(), [&](int32_t number) {
    const job::Rank* target = scene.world.find(number);
    return target != nullptr && target->is_stopped();
  });
}

}  // namespace

Blame::Blame(const Scene& scene, const Proof& proof)
    : reasons_(static_cast<size_t>(scene.world.size)), edges_(reasons_.size()) {
  std::map<std::pair<const void*, bool>, Node> sets;
  for (const auto& [rank, waits] : scene.waits) {
    std::vector<Reason>& reasons = reasons_[static_cast<Node>(rank)] = best_reasons(waits, proof);
    const auto cause = std::find_if(reasons.begin(), reasons.end(),
                                    [&](const Reason& one) { return ends_search(scene, *one.need); });
    if (cause != reasons.end()) {
      reasons = {Reason(*cause)};
      continue;
    }
    // Ranks that still run are no reason for a wait that is stuck without them.
    const bool only_stuck = proof.is_stuck(rank);
    for (const Reason& reason : reasons) {
      if (!reason.need->blamed) continue;
      const auto [set, is_new] = sets.try_emplace({reason.need->blamed.get(), only_stuck}, edges_.size());
      if (is_new) {
        std::vector<Node>& members = edges_.emplace_back();
        for (const int32_t number : *reason.need->blamed) {
          const job::Rank* member = scene.world.find(number);
          const bool is_spared =
              reason.need->want == Want::target && (member == nullptr || !member->is_stopped());
          if (number < scene.world.size && !is_spared && (!only_stuck || proof.is_stuck(number)))
            members.push_back(static_cast<Node>(number));
        }
      }
      if (edges_[set->second].empty()) continue;
      edges_[static_cast<Node>(rank)].push_back(set->second);
      set_of_[reason.need] = set->second;
    }
  }
  back_ = reversed(edges_);
}

std::vector<int32_t> Blame::ranks_among(std::span<const Node> nodes) const {
  std::vector<int32_t> ranks;
  for (const Node node : nodes)
    if (node < reasons_.size()) ranks.push_back(static_cast<int32_t>(node));
  return ranks;
}

std::vector<std::vector<int32_t>> Blame::sinks() const {
  std::vector<std::vector<int32_t>> all;
  for (const std::vector<Node>& component : sink_components(edges_))
    if (std::vector<int32_t> ranks = ranks_among(component); !ranks.empty()) all.push_back(std::move(ranks));
  return all;
}

std::vector<int32_t> Blame::behind(std::span<const int32_t> ranks) const {
  const std::vector<bool> found = reachable(back_, {ranks.begin(), ranks.end()});
  std::vector<int32_t> all;
  for (Node node = 0; node < reasons_.size(); node++)
    if (found[node]) all.push_back(static_cast<int32_t>(node));
  return all;
}

std::vector<Reason> Blame::cycle_through(const Reason& first) const {
  std::vector<Reason> cycle{first};
  const auto start = set_of_.find(first.need);
  if (start == set_of_.end()) return cycle;
  // Sets and ranks alternate along the path.
  const std::vector<Node> path = shortest_path(edges_, start->second, static_cast<Node>(first.rank().rank));
  for (size_t i = 1; i + 1 < path.size(); i += 2) {
    const std::vector<Reason>& reasons = reasons_[path[i]];
    cycle.push_back(*std::find_if(reasons.begin(), reasons.end(), [&](const Reason& reason) {
      const auto set = set_of_.find(reason.need);
      return set != set_of_.end() && set->second == path[i + 1];
    }));
  }
  return cycle;
}

}  // namespace ranktape::diagnose
