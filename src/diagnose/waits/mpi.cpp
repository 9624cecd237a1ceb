// The needs of MPI's calls: messages, collectives, and the start and end of the job.
#include "diagnose/joins/links.h"
#include "diagnose/waits/layers.h"

namespace ranktape::diagnose {
namespace {

using tape::Role;

// Moving more than this may take seconds, so nothing is proven about such a collective.
constexpr uint64_t kLargeTransfer = uint64_t{64} << 20;

Need gathering_need(const WaitingThread& waiter, const RankSet& missing, bool is_certain) {
  const job::Operation* call = &waiter.thread.call;
  if (missing.empty()) return {Dependency::progress, call, waiter.stages.held_up};
  return {Dependency::members, call, missing, is_certain ? missing : RankSet()};
}

Need finalize_need(const WaitingThread& waiter) {
  // Where a session remains or may follow, the library decides whom it waits for.
  const bool ends_session = waiter.thread.call.call == tape::Call::MPI_Session_finalize;
  if (waiter.rank.phase < tape::Phase::finalizing) return {Dependency::unknown, &waiter.thread.call};
  const RankSet& missing = waiter.stages.unfinalized;
  if (Ranks silent = missing.empty() ? unanswered_closes(waiter.world, waiter.rank) : Ranks();
      !silent.empty())
    return {Dependency::target, &waiter.thread.call, RankSet::of(std::move(silent))};
  return gathering_need(
      waiter, missing,
      !waiter.rank.has_finalize_callbacks && (!ends_session || waiter.rank.phase == tape::Phase::finalized));
}

// Which messages went through the attached buffer is not recorded, so any that nobody receives may be the
// one.
void add_undelivered_needs(const WaitingThread& waiter, Needs& needs) {
  for (const job::Channel& channel : waiter.rank.channels) {
    if (channel.tag < 0 ||
        waiter.world.matching.flow(channel.peer, {channel.comm, waiter.rank.rank, channel.tag}).unclaimed() ==
            0)
      continue;
    job::Operation& send = waiter.implied.emplace_back(waiter.thread.call);
    send.action = tape::Action::buffered_send;
    send.comm = channel.comm;
    send.peer = channel.peer;
    send.tag = channel.tag;
    send.bytes = channel.last_send_bytes;
    needs.push_back({Dependency::receiver, &send, RankSet(channel.peer)});
  }
}

Need message_need(const WaitingThread& waiter, const job::Comm& comm, const job::Operation& operation) {
  const JoinedWorld& world = waiter.world;
  const bool receives = operation.is_receive_or_probe();
  const bool is_from_any = receives && operation.peer == tape::kAnyPeer && !comm.spans_worlds;
  if (!is_from_any && !world.is_rank(operation.peer)) return {Dependency::unknown, &operation};
  const Match match = receives ? world.matching.of_receive(waiter.rank, operation)
                               : world.matching.of_send(waiter.rank, operation);
  if (match.found) {
    const job::Rank* peer = world.find(match.peer);
    const bool is_held_up = peer != nullptr && (peer->is_stopped() || peer->state() == job::State::outside);
    return {Dependency::progress, &operation, is_held_up ? RankSet(match.peer) : RankSet()};
  }
  // MPI demands that a wait for a cancelled request returns, whatever other ranks do.
  if (operation.is_cancelled) return {Dependency::progress, &operation};
  const RankSet peers = is_from_any ? world.collectives.sources(waiter.rank, comm) : RankSet(operation.peer);
  const bool is_certain = match.is_certain && world.is_sure_everywhere(comm);
  return {.dependency = receives ? Dependency::message : Dependency::receiver,
          .operation = &operation,
          .awaited = peers,
          .releasers = is_certain ? peers : RankSet(),
          .any_releaser = true,
          .may_be_done = operation.action == tape::Action::send &&
                         !(waiter.rank.use.is_strict && tape::role(operation.call) == Role::send)};
}

Need collective_need(const WaitingThread& waiter, const job::Comm& comm, const job::Operation& operation) {
  const JoinedWorld& world = waiter.world;
  const RankSet members = world.collectives.members(waiter.rank, comm);
  if (members.size() < 2) return {Dependency::unknown, &operation};
  const Attendance& attendance = world.collectives.attendance(waiter.rank, comm, operation.collective_number);
  const Mismatch* mismatch = attendance.mismatch;
  if (mismatch == nullptr && attendance.missing.empty())
    return {Dependency::progress, &operation, attendance.not_helping};
  const Role role = tape::role(operation.call);
  const bool begins_with_barrier = waiter.rank.use.is_strict && tape::may_synchronize(operation.call);
  const bool needs_root =
      !begins_with_barrier && role == Role::from_root && attendance.missing.contains(operation.root);
  const bool needs_all = begins_with_barrier || role == Role::all_to_all || role == Role::create_group ||
                         (role == Role::to_root && operation.root == waiter.rank.rank);
  Need need{.dependency = mismatch != nullptr ? Dependency::agreement : Dependency::members,
            .operation = &operation,
            .awaited = needs_root ? RankSet(operation.root) : attendance.missing,
            .mismatch = mismatch};
  // A mismatch that the job survived may have left stray messages behind, but the collective may just be
  // slow.
  if (!attendance.is_certain || attendance.is_mismatch_past || !world.is_sure_everywhere(comm)) return need;
  const bool moves_data = (begins_with_barrier || operation.bytes != 0) && comm.remote.size == 0;
  if (moves_data && (needs_root || needs_all) && !attendance.missing.empty()) {
    need.releasers = need.awaited;
  } else if (role != Role::open_ended && !operation.has_user_reduction &&
             (operation.bytes == tape::kNoSize || operation.bytes <= kLargeTransfer) &&
             (mismatch == nullptr || mismatch->most_bytes <= kLargeTransfer)) {
    // The library chooses whom it waits for, so any member may be the one.
    need.releasers = members;
    need.any_releaser = need.may_be_done = true;
  }
  return need;
}

void add_operation_needs(const WaitingThread& waiter, const job::Operation& operation, Needs& needs) {
  if (tape::role(operation.call) == Role::rma) return add_one_sided_needs(waiter, operation, needs);
  if (operation.action == tape::Action::buffered_send) return;
  if (const RankSet self(waiter.rank.rank); operation.partitions.all != 0)
    return needs.push_back({Dependency::partitions, &operation, self, self});
  const job::Comm* comm = waiter.rank.comm(operation.comm);
  if (comm == nullptr || comm->lacks_shared_id || !(operation.is_collective() || operation.is_message())) {
    needs.push_back({Dependency::unknown, &operation});
  } else {
    needs.push_back((operation.is_collective() ? collective_need : message_need)(waiter, *comm, operation));
  }
}

}  // namespace

Stages::Stages(const JoinedWorld& world) {
  Ranks before_init = world.missing;
  Ranks before_finalize = world.missing;
  Ranks unable;
  for (const job::Rank& rank : world.ranks) {
    if (rank.phase == tape::Phase::started) before_init.push_back(rank.rank);
    if (rank.phase < tape::Phase::finalizing) before_finalize.push_back(rank.rank);
    if (rank.is_stopped() || !unanswered_closes(world, rank).empty()) unable.push_back(rank.rank);
  }
  uninitialized = RankSet::of(std::move(before_init));
  unfinalized = RankSet::of(std::move(before_finalize));
  held_up = RankSet::of(std::move(unable));
}

Needs mpi_needs(const WaitingThread& waiter) {
  const job::Operation& call = waiter.thread.call;
  const Role role = tape::role(call.call);
  if (role == Role::init) return {gathering_need(waiter, waiter.stages.uninitialized, false)};
  if (role == Role::finalize) return {finalize_need(waiter)};
  Needs needs;
  if (tape::is_one_sided(role) && role != Role::rma) {
    add_one_sided_needs(waiter, call, needs);
  } else if (call.call == tape::Call::MPI_Buffer_detach) {
    add_undelivered_needs(waiter, needs);
  } else {
    for (const job::Operation& operation : waiter.rank.operations)
      if (operation.awaited_by == waiter.thread.tid) add_operation_needs(waiter, operation, needs);
  }
  if (needs.empty() || waiter.thread.has_unknown_requests) needs.push_back({Dependency::unknown, &call});
  return needs;
}

}  // namespace ranktape::diagnose
