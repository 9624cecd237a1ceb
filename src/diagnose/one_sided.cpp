// The needs of one-sided calls: locks, flushes, and post-start-complete-wait.
#include <algorithm>

#include "diagnose/waits.h"
#include "job/activity.h"

namespace ranktape::diagnose {
namespace {

using tape::Lock;
using tape::Operation;
using tape::Role;

bool overlap(int32_t a, int32_t b) { return a == b || a == tape::kAnyPeer || b == tape::kAnyPeer; }

// A library may put off taking a lock until the first flush, so only that shows that it is held.
bool may_be_waiting_for(const job::Rank& rank, const Lock& lock) {
  const tape::Thread* thread = rank.main_thread();
  if (lock.used != 0 || thread == nullptr) return false;
  const Role role = tape::role(thread->call.call);
  return lock.returned == 0 || (job::is_blocked(*thread) && role >= Role::rma && role <= Role::flush_local &&
                                thread->call.comm == lock.window && overlap(thread->call.peer, lock.target));
}

void add_epoch_needs(const Scene& scene, const job::Rank& rank, Operation operation, const tape::Group& group,
                     int32_t tag, std::vector<Need>& needs) {
  operation.action = tape::Action::receive;
  operation.tag = tag;
  for (const int32_t peer : rank.tape.members(group)) {
    if (peer < 0 || peer >= scene.world.size ||
        scene.matching.flow(rank.rank, {operation.comm, peer, tag}).unclaimed() != 0)
      continue;
    operation.peer = peer;
    const RankSet peers = make_set({peer});
    needs.push_back(
        {Want::message, operation, peers, rank.comm(operation.comm)->flags == 0 ? peers : nullptr});
  }
}

std::vector<int32_t> targets_of(const Scene& scene, const job::Rank& rank, const tape::Comm& window,
                                const Operation& operation) {
  if (operation.peer >= 0) return {operation.peer};
  std::vector<int32_t> targets;
  for (const tape::Channel& channel : rank.tape.channels)
    if (channel.comm == window.id && channel.tag == tape::kRmaTag && channel.sent != channel.received &&
        channel.send_time >= window.flushed && channel.peer != rank.rank)
      targets.push_back(channel.peer);
  if (targets.empty()) targets = rank.tape.members(window.members);
  std::erase_if(targets, [&](int32_t target) {
    return target < 0 || target >= scene.world.size || target == rank.rank;
  });
  return targets;
}

}  // namespace

std::vector<const Lock*> conflicting_locks(const job::Rank& holder, const job::Rank& waiter,
                                           const Operation& operation) {
  std::vector<const Lock*> locks;
  for (const Lock& held : holder.tape.locks)
    if (tape::is_shmem(operation.call) && held.window == operation.order &&
        tape::role(operation.call) > Role::memory_test)
      locks.push_back(&held);
  for (const Lock& wanted : waiter.tape.locks) {
    if (wanted.window != operation.comm || wanted.used != 0 || !overlap(wanted.target, operation.peer))
      continue;
    for (const Lock& held : holder.tape.locks)
      if (&holder != &waiter && held.window == wanted.window && overlap(held.target, wanted.target) &&
          (held.exclusive != 0 || wanted.exclusive != 0) && !may_be_waiting_for(holder, held))
        locks.push_back(&held);
  }
  return locks;
}

Need need_below_mpi(const Scene& scene, const job::Rank& rank, const tape::Thread& thread) {
  const Operation& operation = thread.call;
  const Role role = tape::role(operation.call);
  std::vector<int32_t> ranks;
  if (role <= Role::memory_test) {
    const std::vector<RemoteWrites::Write> writes = scene.writes.into(rank.rank, operation);
    return {Want::memory, operation, writes.empty() ? nullptr : make_set({writes[0].writer->rank})};
  }
  if (role <= Role::memory_test_lock) {
    for (const job::Rank& other : scene.world.ranks)
      if (!conflicting_locks(other, rank, operation).empty()) ranks.push_back(other.rank);
    const RankSet holders = make_set(std::move(ranks));
    return holders->empty() ? Need{Want::unknown, operation}
                            : Need{Want::lock, operation, holders, holders, true};
  }
  const tape::Flush* flush = job::open_flush(rank, thread);
  for (const tape::Endpoint& endpoint : rank.whole().tape.endpoints) {
    const job::Rank* target = flush != nullptr && is_flushed_by(endpoint, *flush)
                                  ? scene.rank_of_worker(endpoint.peer_uuid)
                                  : nullptr;
    if (target != nullptr && target != &rank) ranks.push_back(target->rank);
  }
  return ranks.empty() ? Need{Want::unknown, operation}
                       : Need{Want::target, operation, make_set(std::move(ranks))};
}

std::vector<int32_t> unanswered_closes(const Scene& scene, const job::Rank& rank) {
  std::vector<int32_t> targets;
  for (const tape::Flush& flush : rank.tape.flushes) {
    const job::Rank* target = flush.life.ended == 0 && flush.life.call == tape::Call::MPI_Finalize
                                  ? scene.rank_of_worker(flush.peer_uuid)
                                  : nullptr;
    if (target == nullptr || target == &rank) continue;
    for (const tape::Worker& worker : target->tape.workers)
      if (worker.uuid == flush.peer_uuid && job::is_neglected(*target, worker))
        targets.push_back(target->rank);
  }
  return targets;
}

void add_one_sided_needs(Scene& scene, const job::Rank& rank, const Operation& operation,
                         std::vector<Need>& needs) {
  const tape::Comm* window = rank.comm(operation.comm);
  const Role role = tape::role(operation.call);
  if (window == nullptr || role == Role::post) return needs.push_back({Want::unknown, operation});
  const size_t before = needs.size();
  if (role == Role::expose_wait || role == Role::expose_test)
    return add_epoch_needs(scene, rank, operation, window->exposure, tape::kCompleteTag, needs);
  if (role == Role::access || role == Role::complete)
    add_epoch_needs(scene, rank, operation, window->access, tape::kPostTag, needs);
  if (needs.size() != before) return;

  std::vector<int32_t> involved = targets_of(scene, rank, *window, operation);
  const RankSet targets = make_set(involved);
  std::vector<int32_t> holders;
  bool is_certain = role == Role::lock;
  for (const job::Rank& other : scene.world.ranks) {
    for (const Lock* lock : conflicting_locks(other, rank, operation)) {
      holders.push_back(other.rank);
      is_certain = is_certain || lock->used != 0;
    }
  }
  if (holders.empty())
    return needs.push_back({targets->empty() ? Want::unknown : Want::target, operation, targets});
  // A target that is away from MPI could be the real reason.
  involved.insert(involved.end(), holders.begin(), holders.end());
  needs.push_back({Want::lock, operation, make_set(std::move(holders)),
                   is_certain && window->flags == 0 ? make_set(std::move(involved)) : nullptr, true});
}

}  // namespace ranktape::diagnose
