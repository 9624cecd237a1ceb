#include "diagnose/joins/unbuffered_replay.h"

namespace ranktape::diagnose {
namespace {

constexpr size_t kMostCycles = 1 << 16;
constexpr uint32_t kLookAhead = 256;
// In looks at a step. The replay stops there, a few seconds into a job that keeps thousands of sends waiting.
constexpr uint64_t kMostWork = 400'000'000;

class Replayer {
 public:
  Replayer(const RecentCalls& calls, bool keeps_order)
      : calls_(calls),
        keeps_order_(keeps_order),
        ranks_(static_cast<size_t>(calls.size())),
        arrived_(calls.collective_count()) {}

  UnbufferedReplay run() {
    while (work_ < kMostWork) {
      bool has_moved = false;
      for (int32_t rank = 0; rank < calls_.size(); rank++)
        for (; !is_done(rank) && !blocked(rank); has_moved = true) advance(rank);
      if (!has_moved && !resolve_standstill()) break;
    }
    return std::move(result_);
  }

 private:
  struct Progress {
    uint32_t position = 0;
    std::vector<uint32_t> open_sends;  // nonblocking ones that may not have been matched
  };

  Progress& progress_of(int32_t rank) { return ranks_[static_cast<size_t>(rank)]; }
  bool is_done(int32_t rank) { return progress_of(rank).position == calls_.steps_of(rank).size(); }
  bool has_reached(StepId id) {
    return !id.exists() || id.index == StepId::kNone || progress_of(id.rank).position >= id.index;
  }

  bool is_matched(const Step& send) {
    return send.is_token || !send.partner.exists() ||
           has_reached({send.partner.rank, calls_[send.partner].start});
  }

  bool has_message(const Step& receive) {
    return has_reached({receive.partner.rank, receive.partner.index + 1});
  }

  void advance(int32_t rank) {
    Progress& progress = progress_of(rank);
    const Step& step = calls_.steps_of(rank)[progress.position];
    if (step.kind == Step::Kind::send && tape::has_argument(step.call, "rq") &&
        tape::role(step.call) != tape::Role::buffered_send && !is_matched(step))
      progress.open_sends.push_back(progress.position);
    // It is not known which sends it has completed, and with other timing it might have completed none.
    if (step.kind == Step::Kind::choice) progress.open_sends.clear();
    if (keeps_order_) result_.order.push_back({rank, progress.position});
    progress.position++;
  }

  std::optional<Blocked> blocked(int32_t rank) {
    Progress& progress = progress_of(rank);
    const std::span<const Step> steps = calls_.steps_of(rank);
    const Step& step = steps[progress.position];
    work_++;
    switch (step.kind) {
      case Step::Kind::send_end:
        if (const Step& send = steps[step.start]; !is_matched(send))
          return Blocked{rank, send.partner.rank, &step, &send};
        break;
      case Step::Kind::receive:
        if (!has_message(step)) return Blocked{rank, step.partner.rank, &step};
        break;
      case Step::Kind::wait: {
        if (progress.open_sends.size() <= step.number) break;
        work_ += progress.open_sends.size();
        std::erase_if(progress.open_sends, [&](uint32_t index) { return is_matched(steps[index]); });
        if (progress.open_sends.size() <= step.number) break;
        const Step& send = steps[progress.open_sends[0]];
        return Blocked{rank, send.partner.rank, &step, &send};
      }
      case Step::Kind::collective: {
        const std::span<const StepId> members = calls_.members_in(step);
        for (uint32_t& arrived = arrived_[step.start]; arrived < members.size(); arrived++)
          if (!has_reached(members[arrived])) return Blocked{rank, members[arrived].rank, &step};
        break;
      }
      default: break;
    }
    return std::nullopt;
  }

  static bool could_take(const Step& receive, const Step& message) {
    return receive.is_chosen || (receive.is_from_any && receive.comm == message.comm &&
                                 (receive.has_any_tag || receive.tag == message.tag));
  }

  // Whether the rank has a receive under way that could have taken another message than it did: `send`, or
  // one that is waiting for a later receive.
  bool could_choose_otherwise(int32_t rank, const Step* send) {
    const uint32_t position = progress_of(rank).position;
    std::span<const Step> coming = calls_.steps_of(rank).subspan(position);
    coming = coming.first(std::min<size_t>(coming.size(), kLookAhead));
    work_ += coming.size();
    return std::ranges::any_of(coming, [&](const Step& open) {
      const bool is_posted = &open == coming.data() || open.start + 1 <= position + 1;
      if (open.kind != Step::Kind::receive || !is_posted || !(open.is_chosen || open.is_from_any) ||
          has_message(open))
        return false;
      if (send != nullptr) return could_take(open, *send);
      work_ += coming.size();
      return open.is_chosen || coming.size() == kLookAhead ||
             std::ranges::any_of(coming, [&](const Step& later) {
               return later.kind == Step::Kind::receive && could_take(open, later) && has_message(later);
             });
    });
  }

  void release(const Blocked& one) {
    if (one.step->kind != Step::Kind::wait) return advance(one.rank);
    std::vector<uint32_t>& sends = progress_of(one.rank).open_sends;
    sends.erase(sends.begin(), sends.end() - static_cast<ptrdiff_t>(one.step->number));
  }

  std::vector<Blocked> cycle_from(int32_t rank) {
    std::vector<Blocked> chain;
    std::map<int32_t, size_t> seen;
    for (; seen.try_emplace(rank, chain.size()).second; rank = chain.back().awaited)
      chain.push_back(*blocked(rank));
    return {chain.begin() + static_cast<ptrdiff_t>(seen[rank]), chain.end()};
  }

  // Lets some rank go on as the library did. False if all are done.
  bool resolve_standstill() {
    std::vector<Blocked> all;
    for (int32_t rank = 0; rank < calls_.size(); rank++)
      if (!is_done(rank)) all.push_back(*blocked(rank));
    if (all.empty()) return false;
    // Such a standstill comes from replaying one order of arrival, where the job would have taken another.
    const auto could_be_taken = std::ranges::find_if(all, [&](const Blocked& one) {
      return one.send != nullptr && could_choose_otherwise(one.awaited, one.send);
    });
    if (could_be_taken != all.end()) return release(*could_be_taken), true;
    std::vector<Blocked> cycle = cycle_from(all[0].rank);
    const auto reliant = std::ranges::find_if(cycle, &Blocked::relies_on_library);
    const bool is_sure = reliant != cycle.end() && std::ranges::none_of(cycle, [&](const Blocked& one) {
                           return could_choose_otherwise(one.rank, nullptr);
                         });
    release(reliant != cycle.end() ? *reliant : cycle[0]);
    if (is_sure && result_.cycles.size() < kMostCycles) result_.cycles.push_back(std::move(cycle));
    return true;
  }

  const RecentCalls& calls_;
  bool keeps_order_;
  std::vector<Progress> ranks_;
  std::vector<uint32_t> arrived_;  // by collective: how many of its members are known to have entered
  uint64_t work_ = 0;
  UnbufferedReplay result_;
};

}  // namespace

bool Blocked::relies_on_library() const {
  if (send != nullptr) return tape::role(send->call) != tape::Role::synchronous_send;
  return step->kind == Step::Kind::collective &&
         (tape::role(step->call) != tape::Role::all_to_all || step->bytes == 0);
}

UnbufferedReplay replay_unbuffered(const RecentCalls& calls, bool keeps_order) {
  return Replayer(calls, keeps_order).run();
}

}  // namespace ranktape::diagnose
