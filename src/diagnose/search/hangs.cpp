#include "diagnose/search/hangs.h"

#include <set>

namespace ranktape::diagnose {
namespace {

struct Bid {
  Claim claim;
  OfWaits* explain = nullptr;
  bool has_overdue_waiter = false;
};

std::optional<Bid> best_bid(const WaitGraph& graph, const Root& root) {
  std::optional<Bid> best;
  for_each_kind([&]<typename Kind>(Kind*) {
    if constexpr (requires { &Kind::weigh; }) {
      std::optional<Claim> claim = Kind::weigh(graph, root);
      if (claim && (!best || claim->clues > best->claim.clues))
        best = Bid{std::move(*claim), Kind::of_waits, root.has_overdue_waiter};
    }
  });
  if (best) best->claim.ranks = root.ranks;
  return best;
}

class HangSearch {
 public:
  HangSearch(const AnalyzedWorld& world, uint64_t threshold_ns)
      : world_(world), threshold_ns_(threshold_ns) {}

  std::vector<Explanation> run() {
    for (const Root& root : graph_.roots())
      if (std::optional<Bid> bid = is_settled(root) ? best_bid(graph_, root) : std::nullopt)
        accept(std::move(*bid));
    for (Bid& bid : shared_bids_) explain(std::move(bid));
    std::vector<Explanation> found = merge_hangs(world_, std::move(explained_));
    for (Explanation& one : found) {
      one.victims = graph_.behind(one.victims);
      std::erase_if(one.victims, [&](int32_t rank) {
        return graph_.edges_of(rank).empty() || graph_.edges_of(rank)[0].wait->is_over();
      });
    }
    explain_the_rest(found);
    return found;
  }

 private:
  uint64_t quiet_ns(const job::Rank& rank) const { return std::max(rank.quiet_ns(), rank.stopped_ns); }

  // What was at work a moment ago is no cause of a long wait, unless it is now stuck for good.
  bool is_settled(const Root& root) const {
    const job::Rank* first = world_.find(root.ranks[0]);
    if (first == nullptr || first->is_old) return false;
    if (proof_.is_stuck(first->rank)) return true;
    if (root.shape == Root::Shape::absent_rank) return quiet_ns(*first) >= threshold_ns_ / 2;
    return std::ranges::all_of(root.edges,
                               [&](const WaitEdge& one) { return one.waited_ns() >= threshold_ns_ / 2; });
  }

  void accept(Bid bid) {
    append(claimed_, bid.claim.ranks);
    if (bid.claim.shared_cause == nullptr) return explain(std::move(bid));
    const auto [index, is_new] = shared_indices_.try_emplace(
        {reinterpret_cast<uintptr_t>(bid.explain), bid.claim.shared_cause}, shared_bids_.size());
    if (is_new) return shared_bids_.push_back(std::move(bid));
    Bid& all = shared_bids_[index->second];
    all.claim.edges.insert(all.claim.edges.end(), bid.claim.edges.begin(), bid.claim.edges.end());
    append(all.claim.ranks, bid.claim.ranks);
    all.has_overdue_waiter = all.has_overdue_waiter || bid.has_overdue_waiter;
  }

  void explain(Bid bid) {
    Ranks& ranks = bid.claim.ranks = sorted(std::move(bid.claim.ranks));
    const bool is_proven = std::ranges::any_of(ranks, [&](int32_t rank) { return proof_.is_proven(rank); });
    // A proof that is about to be complete is worth the wait.
    const bool is_ripening =
        world_.job.live && std::ranges::any_of(ranks, [&](int32_t rank) { return proof_.is_stuck(rank); }) &&
        std::ranges::all_of(ranks,
                            [&](int32_t rank) { return quiet_ns(*world_.find(rank)) < 2 * kProofTime; });
    if (!is_proven && (is_ripening || !bid.has_overdue_waiter)) return;
    Explanation& found = explained_.emplace_back(bid.explain(graph_, bid.claim));
    found.clues = bid.claim.clues;
    found.is_proven = is_proven;
    found.victims = std::move(ranks);
  }

  // Of several long waits, the one whose chain ends there, then one for a message, then the longest.
  std::optional<WaitEdge> last_link(const Ranks& overdue) const {
    std::optional<WaitEdge> best;
    std::tuple<bool, bool, uint64_t> best_merit;
    std::set<const void*> seen;
    for (const int32_t rank : overdue) {
      for (const WaitEdge& edge : graph_.edges_of(rank)) {
        const RankSet& awaited = edge.need->awaited;
        if (awaited.identity() != nullptr && !seen.insert(awaited.identity()).second) continue;
        const bool is_last = edge.need->is_unexplained() || std::ranges::any_of(awaited, [&](int32_t one) {
                               return !graph_.is_overdue(one);
                             });
        if (const std::tuple merit(is_last, edge.is(Dependency::message), edge.waited_ns());
            !best || merit > best_merit)
          std::tie(best, best_merit) = std::pair(edge, merit);
      }
    }
    return best;
  }

  // Long waits that lead to no cause: for ranks that are busy or unrecorded, or for what is not recorded.
  void explain_the_rest(std::vector<Explanation>& found) const {
    const Ranks accounted_for = graph_.behind(claimed_);
    Ranks overdue;
    for (const job::Rank& rank : world_.ranks)
      if (graph_.is_overdue(rank.rank) && !std::ranges::binary_search(accounted_for, rank.rank))
        overdue.push_back(rank.rank);
    const std::optional<WaitEdge> link = last_link(overdue);
    if (!link) return;
    if (link->need->is_unexplained() && !found.empty()) return append(found[0].victims, overdue);
    Root root{Root::Shape::long_wait, {}, {*link}};
    std::ranges::copy_if(link->need->awaited, std::back_inserter(root.ranks),
                         [&](int32_t rank) { return !graph_.is_overdue(rank); });
    if (const std::optional<Bid> bid = best_bid(graph_, root)) {
      found.push_back(bid->explain(graph_, bid->claim));
      found.back().victims = std::move(overdue);
      if (found.back().doubt == Doubt::none) found.back().doubt = Doubt::busy_peer;
    }
  }

  const AnalyzedWorld& world_;
  uint64_t threshold_ns_;
  Proof proof_{world_};
  WaitGraph graph_{world_, proof_, threshold_ns_};
  Ranks claimed_;
  std::vector<Bid> shared_bids_;
  std::map<std::pair<uintptr_t, const void*>, size_t> shared_indices_;
  std::vector<Explanation> explained_;
};

}  // namespace

std::vector<Explanation> find_hangs(const AnalyzedWorld& world, uint64_t threshold_ns) {
  return HangSearch(world, threshold_ns).run();
}

}  // namespace ranktape::diagnose
