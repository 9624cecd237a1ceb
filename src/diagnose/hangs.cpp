// From the sinks of the wait-for graph to one finding for each cause.
#include <algorithm>
#include <set>

#include "diagnose/findings.h"
#include "diagnose/verbs.h"
#include "job/activity.h"

namespace ranktape::diagnose {
namespace {

using Ranks = std::vector<int32_t>;

// A healthy MPI_Init takes seconds on a busy host, however quick the job is otherwise.
constexpr uint64_t kLeastStart = 10 * kSecond;

bool share_a_rank(const Ranks& a, const Ranks& b) {
  return std::any_of(a.begin(), a.end(),
                     [&](int32_t rank) { return std::binary_search(b.begin(), b.end(), rank); });
}

Ranks united(const Ranks& a, const Ranks& b) {
  Ranks both;
  std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(both));
  return both;
}

// Sinks that have one cause.
struct Cause {
  Ranks ranks;
  std::vector<Reason> reasons;
};

class Search {
 public:
  Search(Scene& scene, uint64_t threshold_ns) : scene_(scene), threshold_(threshold_ns) {}

  std::vector<Finding> run() {
    for (const auto& [rank, waits] : scene_.waits)
      for (const Reason& reason : blame_.reasons(rank))
        if (reason.need->want == Want::memory) memory_waits_.push_back(reason);
    for (const Ranks& sink : blame_.sinks()) sort_sink(sink);
    if (const std::optional<Reason> waiter = waiter_for(stopped_))
      add(stopped_, [&] { return rank_stopped(scene_, stopped_, *waiter); });
    add(lock_holders_.ranks, [&] { return lock_held(scene_, lock_holders_.reasons); });
    add(flushes_.ranks, [&] { return flush_stalled(scene_, flushes_.reasons); });
    add(memory_.ranks, [&] { return wait_unsatisfied(scene_, memory_.reasons); });
    for (const auto& mismatch : mismatches_)
      add(mismatch.second, [&] { return collective_mismatch(scene_, *mismatch.first); });
    if (const std::optional<Reason> waiter = waiter_for(outside_))
      add(outside_, [&] { return rank_outside(scene_, outside_, *waiter); });
    for (const Reason& sender : senders_)
      add({sender.rank().rank}, [&] { return send_without_receive(scene_, sender); });
    for (const Ranks& cycle : cycles_) add(cycle, [&] { return explain_cycle(scene_, blame_, cycle); });
    for (const int32_t rank : knotted_)
      add({rank}, [&] { return thread_deadlock(scene_, *scene_.world.find(rank)); });
    explain_the_rest();
    return merged();
  }

 private:
  uint64_t quiet(int32_t number) const {
    const job::Rank* rank = scene_.world.find(number);
    return rank == nullptr ? 0 : std::max(job::quiet_ns(*rank), rank->view.stopped_ns);
  }

  bool is_waiting(int32_t rank) const {
    return !scene_.waits_of(rank).empty() &&
           scene_.world.find(rank)->tape.process.phase != tape::Phase::finalized;
  }

  bool is_overdue(int32_t rank) const {
    if (!is_waiting(rank)) return false;
    const bool is_starting = scene_.world.find(rank)->tape.process.phase == tape::Phase::initializing;
    return quiet(rank) >= std::max(threshold_, is_starting ? kLeastStart : 0);
  }

  void sort_sink(const Ranks& sink) {
    const int32_t first = sink[0];
    const job::Rank* rank = scene_.world.find(first);
    // A rank that was at work a moment ago is no cause of a long wait, unless it is now stuck for good.
    const bool is_recent =
        std::any_of(sink.begin(), sink.end(), [&](int32_t one) { return quiet(one) < threshold_ / 2; });
    if (rank == nullptr || rank->is_old || (is_recent && !proof_.is_stuck(first))) return;
    const std::vector<Reason>& reasons = blame_.reasons(first);
    if (rank->is_stopped()) return stopped_.push_back(first);
    if (sort_memory_waits(sink)) return;
    if (reasons.empty()) return sort_absent(*rank);
    const Need& need = *reasons[0].need;
    if (need.want == Want::agreement) return mismatches_[need.mismatch].push_back(first);
    if (need.want == Want::target && (tape::layer_of(need.operation.call)) == tape::Layer::verbs)
      return senders_.push_back(reasons[0]);
    if (need.want == Want::target) {
      flushes_.ranks.push_back(first);
      flushes_.reasons.push_back(reasons[0]);
    } else if (sink.size() > 1 ||
               ((need.want <= Want::receiver || need.want == Want::lock) && contains(need.blamed, first))) {
      cycles_.push_back(sink);
    }
  }

  // A wait on memory explains a sink that it is in, and one that is a writer which has gone its own way.
  bool sort_memory_waits(const Ranks& sink) {
    const size_t before = memory_.reasons.size();
    const bool is_absent = blame_.reasons(sink[0]).empty();
    for (const Reason& reason : memory_waits_)
      if (is_absent ? contains(reason.need->blamed, sink[0])
                    : std::binary_search(sink.begin(), sink.end(), reason.rank().rank))
        memory_.reasons.push_back(reason);
    if (memory_.reasons.size() != before) memory_.ranks = united(memory_.ranks, sink);
    return memory_.reasons.size() != before;
  }

  void sort_absent(const job::Rank& rank) {
    if (!thread_cycle(rank).empty()) return knotted_.push_back(rank.rank);
    const size_t before = lock_holders_.reasons.size();
    if (!rank.tape.locks.empty())
      for (const auto& [waiter, waits] : scene_.waits)
        for (const Reason& reason : blame_.reasons(waiter))
          if (reason.need->want == Want::lock && contains(reason.need->blamed, rank.rank))
            lock_holders_.reasons.push_back(reason);
    (lock_holders_.reasons.size() != before ? lock_holders_.ranks : outside_).push_back(rank.rank);
  }

  // The longest wait for one of `ranks`, which are cut down to those that somebody waits for.
  std::optional<Reason> waiter_for(Ranks& ranks) const {
    std::optional<Reason> longest;
    std::set<int32_t> awaited;
    std::map<const void*, bool> sets;
    for (const auto& [waiter, waits] : scene_.waits) {
      for (const Reason& reason : blame_.reasons(waiter)) {
        if (!reason.need->blamed || !is_waiting(waiter) || proof_.is_stuck(waiter)) continue;
        const auto [set, is_new] = sets.try_emplace(reason.need->blamed.get(), false);
        for (const int32_t rank : is_new ? *reason.need->blamed : Ranks()) {
          if (!std::binary_search(ranks.begin(), ranks.end(), rank)) continue;
          awaited.insert(rank);
          set->second = true;
        }
        if (set->second && (!longest || quiet(waiter) > quiet(longest->rank().rank))) longest = reason;
      }
    }
    ranks.assign(awaited.begin(), awaited.end());
    return longest;
  }

  template <typename Make>
  void add(const Ranks& sink, Make make) {
    if (sink.empty()) return;
    Ranks behind = blame_.behind(sink);
    explained_.insert(behind.begin(), behind.end());
    const auto any_of_sink = [&](auto test) { return std::any_of(sink.begin(), sink.end(), test); };
    const bool is_proven = any_of_sink([&](int32_t rank) { return proof_.is_proven(rank); });
    // A proof that is about to be complete is worth the wait.
    const bool is_ripening = !is_proven && scene_.job.live && any_of_sink([&](int32_t rank) {
      return proof_.is_stuck(rank);
    }) && std::all_of(sink.begin(), sink.end(), [&](int32_t rank) { return quiet(rank) < 2 * kProofTime; });
    if (!is_proven && (is_ripening || std::none_of(behind.begin(), behind.end(),
                                                   [&](int32_t rank) { return is_overdue(rank); })))
      return;
    Finding finding = make();
    finding.proven = is_proven;
    std::erase_if(behind, [&](int32_t rank) { return !is_waiting(rank); });
    finding.victims = std::move(behind);
    findings_.push_back(std::move(finding));
  }

  // Long waits that lead to no cause: for ranks that are busy or unrecorded, or for what is not recorded.
  void explain_the_rest() {
    std::optional<Reason> best;
    Ranks overdue;
    Ranks awaited;
    std::set<const void*> sets;
    const auto merit = [&](const Reason& reason) {
      const Need& need = *reason.need;
      const bool is_last_link = need.blamed && std::any_of(need.blamed->begin(), need.blamed->end(),
                                                           [&](int32_t rank) { return !is_overdue(rank); });
      return std::tuple(is_last_link || need.want >= Want::progress, need.want == Want::message,
                        quiet(reason.rank().rank));
    };
    for (const auto& [rank, waits] : scene_.waits) {
      if (!is_overdue(rank) || explained_.contains(rank)) continue;
      overdue.push_back(rank);
      for (const Reason& reason : blame_.reasons(rank))
        if ((!reason.need->blamed || sets.insert(reason.need->blamed.get()).second) &&
            (!best || merit(reason) > merit(*best)))
          best = reason;
    }
    if (!best) return;
    const Need& need = *best->need;
    if (need.want >= Want::progress && !findings_.empty()) {
      findings_[0].victims = united(findings_[0].victims, overdue);
      return;
    }
    if (need.blamed)
      std::copy_if(need.blamed->begin(), need.blamed->end(), std::back_inserter(awaited),
                   [&](int32_t rank) { return !is_overdue(rank); });
    const bool is_unmatched = need.want == Want::message && !is_epoch(need.operation) &&
                              scene_.world.missing().empty() &&
                              std::none_of(awaited.begin(), awaited.end(), [&](int32_t rank) {
                                return scene_.world.find(rank) == nullptr || scene_.world.find(rank)->is_old;
                              });
    findings_.push_back(is_unmatched                ? unmatched_message(scene_, *best)
                        : need.want == Want::memory ? wait_unsatisfied(scene_, {&*best, 1})
                                                    : stall(scene_, awaited, *best));
    findings_.back().victims = std::move(overdue);
  }

  static bool is_same_cause(const Finding& a, const Finding& b) {
    // A holder or target that is away from MPI also keeps others waiting.
    if (b.kind == job::Kind::rank_outside &&
        std::includes(a.culprits.begin(), a.culprits.end(), b.culprits.begin(), b.culprits.end()))
      return true;
    if (a.kind != b.kind) return false;
    if (share_a_rank(a.culprits, b.culprits)) return true;
    return !a.where.empty() && !b.where.empty() && a.where[0].line != 0 &&
           a.where[0].line == b.where[0].line && a.where[0].file == b.where[0].file;
  }

  std::vector<Finding> merged() {
    std::stable_sort(findings_.begin(), findings_.end(), [](const Finding& a, const Finding& b) {
      return std::tuple(!a.proven, a.kind, a.culprits.size()) <
             std::tuple(!b.proven, b.kind, b.culprits.size());
    });
    std::vector<Finding> kept;
    std::map<size_t, Ranks> repeats;
    for (Finding& finding : findings_) {
      const auto same = std::find_if(kept.begin(), kept.end(),
                                     [&](const Finding& one) { return is_same_cause(one, finding); });
      if (same == kept.end()) {
        kept.push_back(std::move(finding));
      } else if (share_a_rank(same->culprits, finding.culprits)) {
        same->victims = united(same->victims, finding.victims);
        if (same->kind == finding.kind && same->evidence.size() < 2 * kMostLines)
          same->evidence.push_back("also: " + finding.summary);
      } else {
        same->victims = united(same->victims, finding.victims);
        Ranks& more = repeats[static_cast<size_t>(same - kept.begin())];
        more.insert(more.end(), finding.culprits.begin(), finding.culprits.end());
      }
    }
    for (auto& [index, more] : repeats) {
      kept[index].evidence.push_back(
          fmt::format("the same has happened to {}, at the same line", ranks_text(more)));
      kept[index].culprits = united(kept[index].culprits, *make_set(std::move(more)));
    }
    return kept;
  }

  Scene& scene_;
  uint64_t threshold_;
  Proof proof_{scene_};
  Blame blame_{scene_, proof_};
  std::vector<Reason> memory_waits_;
  std::vector<Reason> senders_;  // of verbs, whose peer has no receive
  Ranks stopped_;
  Ranks outside_;
  Ranks knotted_;  // in a deadlock of their own threads
  Cause lock_holders_;
  Cause flushes_;
  Cause memory_;
  std::map<const Mismatch*, Ranks> mismatches_;
  std::vector<Ranks> cycles_;
  std::set<int32_t> explained_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> find_hangs(Scene& scene, uint64_t threshold_ns) {
  return Search(scene, threshold_ns).run();
}

}  // namespace ranktape::diagnose
