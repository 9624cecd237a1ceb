// The needs of one-sided calls: locks, flushes, and post-start-complete-wait.
#include "diagnose/waits/layers.h"

namespace ranktape::diagnose {
namespace {

void add_epoch_needs(const WaitingThread& waiter, const job::Operation& operation, const job::Comm& window,
                     int32_t tag, Needs& needs) {
  for (const int32_t peer :
       (tag == tape::kPostTag ? window.window.access : window.window.exposure).members()) {
    if (!waiter.world.is_rank(peer) ||
        waiter.world.matching.flow(waiter.rank.rank, {window.id, peer, tag}).unclaimed() != 0)
      continue;
    job::Operation& receive = waiter.implied.emplace_back(operation);
    receive.action = tape::Action::receive;
    receive.peer = peer;
    receive.tag = tag;
    needs.push_back(
        {Dependency::message, &receive, RankSet(peer), window.is_sure() ? RankSet(peer) : RankSet()});
  }
}

// Where nothing is known to be outstanding, it may be any member. That set is shared, so it has the waiter
// too.
RankSet targets_of(const WaitingThread& waiter, const job::Comm& window, const job::Operation& operation) {
  if (operation.peer >= 0) return waiter.world.is_rank(operation.peer) ? RankSet(operation.peer) : RankSet();
  Ranks targets;
  for (const job::RmaChannel& channel : waiter.rank.rma_channels)
    if (channel.window == window.id && channel.started != channel.flushed &&
        channel.last_time >= window.window.all_flushed && channel.target != waiter.rank.rank &&
        waiter.world.is_rank(channel.target))
      targets.push_back(channel.target);
  if (!targets.empty()) return RankSet::of(std::move(targets));
  const RankSet members = waiter.world.collectives.members(waiter.rank, window);
  return members.size() > 1 ? members : RankSet();
}

// A target that is away from MPI could be the real reason for the wait, so it could end it too.
RankSet lock_releasers(const WaitingThread& waiter, const job::Comm& window, const job::Operation& operation,
                       const job::Lock& wanted, const Holders& holders) {
  constexpr size_t kFew = 64;
  if (operation.peer >= 0 && operation.peer == wanted.target) return holders.with_target;
  const RankSet targets = targets_of(waiter, window, operation);
  if (targets.size() + holders.ranks.size() > kFew)
    return waiter.world.collectives.members(waiter.rank, window);
  Ranks both = targets.list();
  append(both, holders.ranks);
  return RankSet::of(std::move(both));
}

void add_lock_needs(const WaitingThread& waiter, const job::Comm& window, const job::Operation& operation,
                    Needs& needs) {
  const std::vector<const job::Lock*> locks = wanted_locks(waiter.rank, operation);
  for (const job::Lock* wanted : locks) {
    const Holders holders = waiter.world.locks.blocking(waiter.rank, *wanted);
    if (holders.ranks.empty()) continue;
    const bool is_certain =
        (holders.is_certain || tape::role(operation.call) == tape::Role::lock) && window.is_sure();
    needs.push_back(
        {.dependency = Dependency::lock,
         .operation = &operation,
         .awaited = holders.ranks,
         .releasers = is_certain ? lock_releasers(waiter, window, operation, *wanted, holders) : RankSet(),
         .any_releaser = true,
         .may_be_done = locks.size() > 1});
  }
}

}  // namespace

void add_one_sided_needs(const WaitingThread& waiter, const job::Operation& operation, Needs& needs) {
  using tape::Role;
  const job::Comm* window = waiter.rank.comm(operation.comm);
  const Role role = tape::role(operation.call);
  if (window == nullptr || role == Role::post) return needs.push_back({Dependency::unknown, &operation});
  if (role == Role::expose_wait || role == Role::expose_test)
    return add_epoch_needs(waiter, operation, *window, tape::kCompleteTag, needs);
  const size_t before = needs.size();
  if (role == Role::access || role == Role::complete)
    add_epoch_needs(waiter, operation, *window, tape::kPostTag, needs);
  if (needs.size() == before) add_lock_needs(waiter, *window, operation, needs);
  if (needs.size() != before) return;
  const RankSet targets = targets_of(waiter, *window, operation);
  const bool is_own = targets.size() == 1 && targets.front() == waiter.rank.rank;
  needs.push_back(targets.empty() || is_own ? Need{Dependency::unknown, &operation}
                                            : Need{Dependency::target, &operation, targets});
}

}  // namespace ranktape::diagnose
