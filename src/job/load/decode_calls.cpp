// Threads, and what they have asked of MPI and OpenSHMEM.
#include <linux/futex.h>

#include <map>

#include "job/load/decode.h"

#include "tape/terms/system_calls.h"

namespace ranktape::job {
namespace {

using tape::Action;
using tape::Role;

Operation decode_operation(const tape::Operation& one, const ProcessClock& clock) {
  Operation operation{.since = clock(one.since),
                      .site = one.site,
                      .comm = one.comm,
                      .buffer = one.buffer,
                      .bytes = one.bytes,
                      .peer = one.peer,
                      .tag = one.tag,
                      .call = one.call,
                      .action = one.action,
                      .is_cancelled = (one.flags & tape::Operation::kCancelled) != 0,
                      .has_user_reduction = (one.flags & tape::Operation::kUserReduction) != 0,
                      .is_since_estimated = clock.is_estimate(one.since),
                      .datatype = one.datatype};
  if (operation.is_collective()) {
    operation.collective_number = one.order;
    operation.root = std::exchange(operation.peer, tape::kNoPeer);
  } else if (const tape::Partitions parts{one.order}; (one.flags & tape::Operation::kUnready) != 0) {
    operation.partitions = {parts.all(), parts.ready(), parts.missing()};
  } else if (operation.is_send()) {
    operation.message_number = one.order;
  } else if (tape::is_shmem(one.call)) {
    operation.variable = one.order;
  }
  return operation;
}

KernelState kernel_state(std::string_view letter) {
  switch (letter.empty() ? '?' : letter[0]) {
    case 'R': return KernelState::running;
    case 'S': return KernelState::sleeping;
    case 'D': return KernelState::uninterruptible;
    case 'T': return KernelState::stopped;
    case 't': return KernelState::traced;
    default: return KernelState::other;
  }
}

void add_kernel_view(const tape::ThreadView& view, Thread& thread) {
  thread.quiet_ns = view.quiet_ns;
  thread.state = kernel_state(view.state);
  thread.mutex_owner = view.mutex_owner;
  thread.system_call = view.system_call;
  thread.asleep_ns = view.asleep_ns;
  thread.processor_share = view.processor_share;
  const bool has_no_timeout =
      view.system_call == tape::system_call::kFutex && view.arguments.size() >= 4 && view.arguments[3] == 0;
  if (!has_no_timeout) return;
  thread.is_parked = static_cast<uint32_t>(view.arguments[1]) == FUTEX_WAIT_PRIVATE;
  // A join sleeps on a shared futex that holds the other thread's id.
  const bool is_join = (view.arguments[1] & FUTEX_PRIVATE_FLAG) == 0;
  thread.awaited_thread = is_join ? static_cast<int32_t>(view.arguments[2]) : view.mutex_owner;
}

Activity activity_of(const Rank& rank, const Thread& thread, const tape::ThreadView* view) {
  if (thread.of_runtime) return Activity::outside;
  const bool is_poll = tape::is_poll(tape::role(thread.call.call));
  if (thread.is_inside && !is_poll) return Activity::blocked;
  // Progressing a worker is a wait only where a flush is known to be open.
  const bool awaits_flush =
      tape::is_transport(thread.call.call) && rank.transport_request_of(thread.tid) != nullptr;
  const bool keeps_polling = view != nullptr && (thread.is_inside || view->poll_idle_ns < view->quiet_ns / 2);
  return (is_poll || awaits_flush) && keeps_polling ? Activity::polling : Activity::outside;
}

Thread decode_thread(const tape::Thread& one, const tape::ThreadView* view, const Rank& rank,
                     const ProcessClock& clock) {
  Thread thread{
      .tid = static_cast<int32_t>(one.tid),
      .is_recorded = true,
      .of_runtime = one.of_runtime != 0,
      .is_inside = one.inside != 0,
      .is_nested = one.nested != 0,
      .has_unknown_requests = one.unknown_requests != 0,
      .left = clock(one.left),
      .call = decode_operation(one.call, clock),
      .error = {clock(one.failure.time), one.failure.site, TextId{one.failure.message}, one.failure.call}};
  // Only Open MPI's numbers for the comparisons are known.
  if (tape::is_one_of<Role::memory_wait, Role::memory_test>(tape::role(one.call.call)) &&
      rank.library == tape::Library::open_mpi && one.second.tag >= 0 &&
      one.second.tag <= static_cast<int32_t>(Condition::Comparison::at_least))
    thread.condition = {static_cast<Condition::Comparison>(one.second.tag),
                        static_cast<int64_t>(one.second.order)};
  if (view != nullptr) add_kernel_view(*view, thread);
  thread.activity = activity_of(rank, thread, view);
  return thread;
}

// The recorded threads come first, in the order of the tape.
void decode_threads(const tape::RecordedProcess& process, const ProcessClock& clock, Rank& rank) {
  const std::vector<tape::ThreadView>& views = process.view.threads;
  rank.threads.reserve(std::max(process.tape.threads.size(), views.size()));
  for (const tape::Thread& one : process.tape.threads) {
    const auto view = std::ranges::find(views, static_cast<int32_t>(one.tid), &tape::ThreadView::tid);
    rank.threads.push_back(decode_thread(one, view != views.end() ? &*view : nullptr, rank, clock));
  }
  for (const tape::ThreadView& view : views)
    if (rank.thread(view.tid) == nullptr) add_kernel_view(view, rank.threads.emplace_back(Thread{view.tid}));
  if (process.tape.process.handles_signals == 0) return;
  // Only the owner releases a mutex, but a handler may end any other sleep on a futex.
  for (Thread& thread : rank.threads)
    if (thread.mutex_owner == 0) thread.may_await_signal = std::exchange(thread.is_parked, false);
}

void decode_pending(const tape::Tape& tape, const ProcessClock& clock, Rank& rank) {
  const auto add = [&](const tape::Operation& one, uint64_t awaited_by, bool is_blocking) {
    if (one.action == Action::none || (one.flags & tape::Operation::kInactive) != 0) return;
    Operation operation = decode_operation(one, clock);
    operation.awaited_by = static_cast<int32_t>(awaited_by);
    operation.is_blocking = is_blocking;
    if (!operation.is_message() || operation.peer != tape::kNoPeer) rank.operations.push_back(operation);
  };
  for (size_t i = 0; i < tape.threads.size(); i++) {
    const tape::Thread& thread = tape.threads[i];
    if (rank.threads[i].activity == Activity::blocked) {
      add(thread.call, thread.tid, true);
      add(thread.second, thread.tid, true);
    } else if (rank.threads[i].activity == Activity::polling &&
               thread.polled_probe.order == thread.activity) {
      add(thread.polled_probe, thread.tid, false);
    }
  }
  std::map<std::pair<uint64_t, uint32_t>, const tape::Request*> receiving_halves;
  const auto half_key = [](const tape::Operation& one) { return std::pair(one.since, one.posted_by); };
  const auto is_half = [](const tape::Operation& one) { return (one.flags & tape::Operation::kHalf) != 0; };
  for (const tape::Request& one : tape.requests)
    if (is_half(one.operation) && one.operation.action == Action::receive)
      receiving_halves[half_key(one.operation)] = &one;
  for (const tape::Request& one : tape.requests) {
    const auto other =
        is_half(one.operation) ? receiving_halves.find(half_key(one.operation)) : receiving_halves.end();
    const tape::Request& request = other != receiving_halves.end() ? *other->second : one;
    const uint64_t asked_at =
        request.asked_at == tape::Request::kInArray ? tape.process.array_asked_at : request.asked_at;
    const bool is_awaited = std::ranges::any_of(tape.threads, [&](const tape::Thread& thread) {
      return request.asked_by == thread.tid && asked_at == thread.activity;
    });
    add(one.operation, is_awaited ? request.asked_by : 0, false);
  }
  if (!std::ranges::is_sorted(rank.operations, {}, &Operation::since))
    std::ranges::stable_sort(rank.operations, {}, &Operation::since);
}

Group decode_group(const tape::Tape& tape, const tape::Group& group) {
  if (group.size > static_cast<uint32_t>(tape::kMostRanks) ||
      uint64_t{group.first_range} + group.range_count > tape.ranges.size())
    return {group.size};
  const auto first = tape.ranges.begin() + group.first_range;
  return {group.size, {first, first + group.range_count}};
}

Collective decode_collective(const tape::Collective& one) {
  return {one.order, one.site, one.bytes, one.root, one.call, one.reduction, one.element_bytes};
}

Comm decode_comm(const tape::Tape& tape, const tape::Comm& one, const ProcessClock& clock) {
  Comm comm{.id = one.id,
            .created = clock(one.created),
            .freed = clock(one.freed),
            .site = one.site,
            .collectives_entered = one.entered,
            .call = one.call,
            .kind = one.kind,
            // A flag that this release does not know is a doubt too.
            .is_partly_recorded = (one.flags & ~(tape::Comm::kForeign | tape::Comm::kNameless)) != 0,
            .spans_worlds = (one.flags & tape::Comm::kForeign) != 0,
            .lacks_shared_id = (one.flags & tape::Comm::kNameless) != 0,
            .name = std::string(tape::bounded(one.name)),
            .members = decode_group(tape, one.members),
            .remote = decode_group(tape, one.remote),
            .window = {one.base, one.bytes, one.unit, clock(one.flushed), decode_group(tape, one.access),
                       decode_group(tape, one.exposure)}};
  comm.history.reserve(std::min<uint64_t>(one.entered, one.history.size()));
  for (const tape::Collective& call : one.history)
    if (call.order != 0 && call.order <= one.entered) comm.history.push_back(decode_collective(call));
  std::ranges::sort(comm.history, {}, &Collective::number);
  for (const tape::Tally& tally : one.tallies)
    if (tally.last.order != 0)
      comm.counted.push_back({decode_collective(tally.last),
                              tally.first,
                              tally.period,
                              {tally.sent, tally.received, tally.sent_weighted, tally.received_weighted}});
  return comm;
}

}  // namespace

void decode_call_paths(const tape::Tape& tape, RankDetails& details) {
  details.callers = tape.callers;
  if (!tape.callers.empty() && tape.callers[0] != 0) return;
  details.collective_counts = decode_collective_counts(tape);
}

void decode_calls(const tape::RecordedProcess& process, const ProcessClock& clock, Rank& rank) {
  const tape::Tape& tape = process.tape;
  decode_threads(process, clock, rank);
  decode_use(tape, rank.use);
  decode_pending(tape, clock, rank);
  rank.comms.reserve(tape.comms.size());
  for (const tape::Comm& one : tape.comms) rank.comms.push_back(decode_comm(tape, one, clock));
  for (const tape::Channel& one : tape.channels) {
    if (one.peer <= tape::kFirstFarPeer) {
      rank.far_channels.push_back({one.comm, one.peer, one.tag, one.sent, one.received, one.send_site});
    } else if (one.tag == tape::kRmaTag) {
      rank.rma_channels.push_back(
          {one.comm, one.peer, one.sent, one.received, one.send_site, clock(one.send_time)});
    } else if (one.tag == tape::kOtherTags) {
      rank.tag_totals.push_back(
          {one.comm, one.peer, one.sent, one.received, one.sent_tags(), one.received_tags()});
    } else {
      rank.channels.push_back({one.comm, one.peer, one.tag, one.sent, one.received, one.send_site,
                               one.send_bytes, clock(one.send_time), one.wildcard_site,
                               clock.is_estimate(one.send_time)});
    }
  }
  for (const tape::Lock& one : tape.locks) {
    const bool is_variable = one.target == tape::kNoPeer;
    rank.locks.push_back({clock(one.since), one.site, is_variable ? 0 : one.window,
                          is_variable ? one.window : 0, one.target, one.exclusive != 0, one.returned != 0,
                          one.used != 0});
  }
  for (const tape::Access& one : tape.accesses) {
    const bool is_ucp = tape::layer_of(one.call) == tape::Layer::ucp;
    rank.accesses.push_back({clock(one.time), one.site, is_ucp ? 0 : one.space, is_ucp ? one.space : 0,
                             one.address, one.lead, one.bytes, one.peer, one.call,
                             (one.flags & tape::Access::kWrites) != 0});
  }
}

}  // namespace ranktape::job
