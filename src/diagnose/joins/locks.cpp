#include "diagnose/joins/locks.h"

namespace ranktape::diagnose {
namespace {

// A library may put off taking a lock until the first flush, so only that shows that it is held.
bool may_be_waiting_for(const job::Rank& rank, const job::Lock& lock) {
  const job::Thread* thread = rank.main_thread();
  if (lock.is_used || thread == nullptr) return false;
  return !lock.has_returned ||
         (thread->activity == job::Activity::blocked &&
          tape::is_passive_target(tape::role(thread->call.call)) && thread->call.comm == lock.window &&
          targets_overlap(thread->call.peer, lock.target));
}

}  // namespace

Locks::Locks(const job::World& world) {
  std::map<uint64_t, Ranks> by_variable;
  for (const job::Rank& rank : world.ranks) {
    for (const job::Lock& lock : rank.locks) {
      if (lock.variable != 0) {
        by_variable[lock.variable].push_back(rank.rank);
      } else if (!may_be_waiting_for(rank, lock)) {
        held_[{lock.window, lock.is_exclusive, lock.target}].push_back({rank.rank, &lock});
      }
    }
  }
  for (auto& [variable, ranks] : by_variable) by_variable_[variable] = RankSet::of(std::move(ranks));
}

Holders Locks::find_holders(const job::Lock& wanted, int32_t except) const {
  Ranks ranks;
  bool is_certain = false;
  const auto add_targets = [&](bool is_exclusive, int32_t first, int32_t last) {
    const auto end = held_.upper_bound({wanted.window, is_exclusive, last});
    for (auto at = held_.lower_bound({wanted.window, is_exclusive, first}); at != end; ++at) {
      for (const Held& held : at->second) {
        if (held.holder == except) continue;
        ranks.push_back(held.holder);
        is_certain = is_certain || held.lock->is_used;
      }
    }
  };
  for (const bool is_exclusive : {true, false}) {
    if (!is_exclusive && !wanted.is_exclusive) continue;
    if (wanted.target == tape::kAnyPeer) {
      add_targets(is_exclusive, INT32_MIN, INT32_MAX);
    } else {
      add_targets(is_exclusive, wanted.target, wanted.target);
      add_targets(is_exclusive, tape::kAnyPeer, tape::kAnyPeer);
    }
  }
  Holders holders{RankSet::of(ranks), {}, is_certain};
  if (wanted.target >= 0) ranks.push_back(wanted.target);
  holders.with_target = RankSet::of(std::move(ranks));
  return holders;
}

Holders Locks::blocking(const job::Rank& waiter, const job::Lock& wanted) const {
  if (held_.empty()) return {};
  const auto [known, is_new] = answers_.try_emplace({wanted.window, wanted.is_exclusive, wanted.target});
  if (is_new) known->second = find_holders(wanted, tape::kNoPeer);
  return known->second.ranks.contains(waiter.rank) ? find_holders(wanted, waiter.rank) : known->second;
}

RankSet Locks::holders_of_variable(uint64_t variable) const {
  const auto found = by_variable_.find(variable);
  return found != by_variable_.end() ? found->second : RankSet();
}

std::vector<const job::Lock*> wanted_locks(const job::Rank& waiter, const job::Operation& operation) {
  std::vector<const job::Lock*> locks;
  for (const job::Lock& lock : waiter.locks)
    if (lock.window == operation.comm && !lock.is_used && targets_overlap(lock.target, operation.peer))
      locks.push_back(&lock);
  return locks;
}

const job::Lock* conflicting_lock(const job::Rank& holder, const job::Rank& waiter,
                                  const job::Operation& operation) {
  for (const job::Lock& held : holder.locks) {
    if (held.variable != 0 && held.variable == operation.variable) return &held;
    for (const job::Lock* wanted : wanted_locks(waiter, operation))
      if (held.window == wanted->window && targets_overlap(held.target, wanted->target) &&
          (held.is_exclusive || wanted->is_exclusive) && !may_be_waiting_for(holder, held))
        return &held;
  }
  return nullptr;
}

}  // namespace ranktape::diagnose
