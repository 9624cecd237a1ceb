// Sets of ranks, which thousands of waits may share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

namespace ranktape::diagnose {

using Ranks = std::vector<int32_t>;

// Ascending, and each rank once.
inline Ranks sorted(Ranks ranks) {
  if (!std::ranges::is_sorted(ranks)) std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

template <typename More>
void append(Ranks& ranks, const More& more) {
  ranks.insert(ranks.end(), more.begin(), more.end());
}

// Ascending. A copy costs the same however many ranks it holds, which keeps the diagnosis of a large job
// linear.
class RankSet {
 public:
  RankSet() = default;
  explicit RankSet(int32_t rank) : single_(rank) {}
  static RankSet of(Ranks ranks) {
    ranks = sorted(std::move(ranks));
    RankSet set(ranks.size() == 1 ? ranks[0] : kNone);
    if (ranks.size() > 1) set.several_ = std::make_shared<const Ranks>(std::move(ranks));
    return set;
  }

  size_t size() const { return several_ ? several_->size() : single_ != kNone ? 1 : 0; }
  bool empty() const { return size() == 0; }
  const int32_t* begin() const { return several_ ? several_->data() : &single_; }
  const int32_t* end() const { return begin() + size(); }
  int32_t front() const { return *begin(); }
  bool contains(int32_t rank) const { return std::binary_search(begin(), end(), rank); }
  Ranks list() const { return {begin(), end()}; }

  bool operator==(const RankSet& other) const {
    return (several_ && several_ == other.several_) || std::ranges::equal(*this, other);
  }

  // Equal for copies of one set, so that work on it need be done only once. Null below two ranks.
  const void* identity() const { return several_.get(); }

 private:
  static constexpr int32_t kNone = -1;

  std::shared_ptr<const Ranks> several_;
  int32_t single_ = kNone;
};

}  // namespace ranktape::diagnose
