// Many roots of the wait-for graph may have one cause: a line at which every pair of ranks deadlocks, or a
// rank that keeps several others waiting in several ways.
#include <unordered_map>

#include "diagnose/search/hangs.h"

namespace ranktape::diagnose {
namespace {

class Merger {
 public:
  explicit Merger(const AnalyzedWorld& world) : world_(world) {}

  void add(Explanation one) {
    constexpr size_t kMostRelated = 8;
    if (const std::optional<size_t> index = accuser_of(one)) {
      Explanation& first = kept_[*index];
      append(first.victims, one.victims);
      if (first.row() == one.row() && first.related.size() < kMostRelated)
        first.related.push_back(std::move(one));
      return;
    }
    const uint64_t line =
        one.spot.rank != nullptr ? world_.line_key(*one.spot.rank, one.spot.site, one.spot.tid) : 0;
    const size_t index = by_line_.try_emplace({one.row(), line}, kept_.size()).first->second;
    for (const int32_t rank : one.culprits) accusers_.try_emplace(rank, index);
    if (index == kept_.size()) return kept_.push_back(std::move(one));
    Explanation& first = kept_[index];
    append(first.victims, one.victims);
    append(first.alike, one.culprits);
    if (first.doubt == Doubt::none) first.doubt = one.doubt;
  }

  std::vector<Explanation> finish() {
    for (Explanation& one : kept_) {
      append(one.culprits, one.alike);
      one.culprits = sorted(std::move(one.culprits));
    }
    return std::move(kept_);
  }

 private:
  // An earlier one of its kind that shares a culprit with it. If it has no clue of its own, also one of
  // another kind that has all its culprits: a target that is away from MPI keeps others waiting too.
  std::optional<size_t> accuser_of(const Explanation& one) const {
    std::optional<size_t> of_all;
    size_t accused = 0;
    for (const int32_t rank : one.culprits) {
      const auto found = accusers_.find(rank);
      if (found == accusers_.end()) continue;
      if (kept_[found->second].row() == one.row()) return found->second;
      if (!of_all) of_all = found->second;
      accused += found->second == of_all ? 1U : 0U;
    }
    return one.clues == 0 && accused == one.culprits.size() ? of_all : std::nullopt;
  }

  const AnalyzedWorld& world_;
  std::vector<Explanation> kept_;
  std::map<std::pair<size_t, uint64_t>, size_t> by_line_;
  std::unordered_map<int32_t, size_t> accusers_;  // by rank: the first that has it as a culprit
};

}  // namespace

std::vector<Explanation> merge_hangs(const AnalyzedWorld& world, std::vector<Explanation> all) {
  std::vector<Explanation*> order;
  order.reserve(all.size());
  for (Explanation& one : all) order.push_back(&one);
  std::ranges::stable_sort(order, {}, [](const Explanation* one) {
    return std::tuple(!one->is_proven, one->row(), one->culprits.size());
  });
  Merger merger(world);
  for (Explanation* one : order) merger.add(std::move(*one));
  return merger.finish();
}

}  // namespace ranktape::diagnose
