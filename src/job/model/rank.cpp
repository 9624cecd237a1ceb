#include "job/model/rank.h"

#include <fmt/format.h>

#include <algorithm>

namespace ranktape::job {
namespace {

template <typename Entry, typename Test>
const Entry* first_where(const std::vector<Entry>& entries, Test test) {
  const auto found = std::find_if(entries.begin(), entries.end(), test);
  return found != entries.end() ? &*found : nullptr;
}

std::optional<State> state_after(EndKind kind) {
  switch (kind) {
    case EndKind::completed: return State::finished;
    case EndKind::fault: return State::crashed;
    case EndKind::aborted:
    case EndKind::failed: return State::aborted;
    case EndKind::exited: return State::exited;
    case EndKind::terminated:
    case EndKind::killed: return State::killed;
    case EndKind::vanished: return State::lost;
    case EndKind::none: break;
  }
  return std::nullopt;
}

}  // namespace

std::vector<int32_t> Group::members() const {
  std::vector<int32_t> ranks(ranges.empty() ? 0 : size);
  for (size_t position = 0; position < ranks.size(); position++)
    ranks[position] =
        tape::member_at(ranges.data(), ranges.data() + ranges.size(), static_cast<int32_t>(position));
  return ranks;
}

const Collective* Comm::collective(uint64_t number) const {
  return first_where(history, [&](const Collective& one) { return one.number == number; });
}

std::string UcxRelease::name() const {
  return major == 0 ? "UCX" : fmt::format("UCX {}.{}.{}", major, minor, patch);
}

std::string_view name(State state) {
  constexpr std::array kNames = {"running", "waiting", "polling", "outside", "stopped", "finished",
                                 "crashed", "aborted", "exited",  "killed",  "lost"};
  return kNames[static_cast<size_t>(state)];
}

const Comm* Rank::comm(CommId id) const {
  return first_where(comms, [&](const Comm& one) { return one.id == id; });
}

const Thread* Rank::thread(int32_t tid) const {
  return first_where(threads, [&](const Thread& one) { return one.tid == tid; });
}

bool Rank::spins_on_worker() const {
  const Thread* main = main_thread();
  return main != nullptr && main->call.call == tape::Call::ucp_worker_progress &&
         main->activity == Activity::polling;
}

const Thread* Rank::main_thread() const {
  // A thread that sleeps on events beside a first one that does not wait for it is only a helper.
  const Thread* first = thread(pid);
  const bool has_helpers = first != nullptr && first->awaited_thread == 0 && !first->is_parked;
  const auto merit = [&](const Thread& one) {
    const bool is_helper = has_helpers && &one != first && tape::has_trait(one.call.call, tape::kSleeps);
    return std::tuple(!is_helper, one.is_inside && one.waits(), one.is_inside, one.left);
  };
  const Thread* best = nullptr;
  for (const Thread& one : threads)
    if (one.is_programs() && (best == nullptr || merit(one) > merit(*best))) best = &one;
  return best;
}

const TransportRequest* Rank::transport_request_of(int32_t tid) const {
  return first_where(transport_requests, [&](const TransportRequest& one) { return one.life.tid == tid; });
}

int32_t Rank::main_tid() const {
  const Thread* main = main_thread();
  return main != nullptr ? main->tid : pid;
}

bool Rank::is_runtime_thread(int32_t tid) const {
  const Thread* one = thread(tid);
  return one != nullptr && one->of_runtime;
}

uint64_t Rank::quiet_ns() const {
  uint64_t least = UINT64_MAX;
  for (const Thread& one : threads)
    if (one.is_programs() || (is_without_calls() && one.tid == pid)) least = std::min(least, one.quiet_ns);
  return least != UINT64_MAX ? least : is_without_calls() ? 0 : seen - std::min(seen, started);
}

State Rank::state() const {
  // What the stop of a job did to a rank says less than what the rank was doing.
  if (const std::optional<State> ended = end.after_stop ? std::nullopt : state_after(end.kind)) return *ended;
  if (phase == tape::Phase::finalized && end.is_dead) return State::finished;
  if (is_lost) return State::lost;
  if (is_stopped()) return State::stopped;
  if (unrecorded)
    return unrecorded->is_moving      ? State::running
           : unrecorded->call.empty() ? State::outside
                                      : State::waiting;
  if (quiet_ns() < kSettled) return State::running;
  const Thread* main = main_thread();
  if (main == nullptr || main->activity == Activity::outside) return State::outside;
  return main->activity == Activity::blocked ? State::waiting : State::polling;
}

std::string_view Rank::current_call() const {
  if (unrecorded) return unrecorded->call;
  const Thread* main = main_thread();
  const bool is_in_call = main != nullptr && (main->is_inside || main->activity == Activity::polling);
  return is_in_call ? tape::info(main->call.call).name : "";
}

void Rank::shift_clock(int64_t by) {
  if (by == 0) return;
  const auto shift = [by](auto&... times) { ((times += times != 0 ? static_cast<Time>(by) : 0), ...); };
  clock_shift += by;
  shift(started, seen, fenced, left_pmix, end.time);
  for (Thread& one : threads) shift(one.left, one.call.since, one.error.time);
  for (Operation& one : operations) shift(one.since);
  for (Channel& one : channels) shift(one.last_send_time);
  for (RmaChannel& one : rma_channels) shift(one.last_time);
  for (Comm& one : comms) shift(one.created, one.freed, one.window.all_flushed);
  for (Lock& one : locks) shift(one.since);
  for (Access& one : accesses) shift(one.time);
  for (Access& one : keyed_accesses) shift(one.time);
  for (Worker& one : workers) shift(one.life.created, one.life.ended);
  for (Region& one : regions) shift(one.life.created, one.life.ended);
  for (TransportRequest& one : transport_requests) shift(one.life.created);
  for (BadCompletion& one : bad_completions)
    shift(one.time, one.posts[0].time, one.posts[1].time, one.posts[2].time);
  for (Incident& one : incidents) shift(one.first, one.latest);
  for (Injection& one : injections) shift(one.first);
}

}  // namespace ranktape::job
