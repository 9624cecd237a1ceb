#include "job/activity.h"

#include <algorithm>

#include "job/ends.h"

namespace ranktape::job {
namespace {

using tape::Action;
using tape::Operation;

bool is_active(const Operation& operation) {
  return operation.action != Action::none && (operation.flags & Operation::kInactive) == 0;
}

// A call that returns a request holds its operation only for a moment.
void add_own_operations(const Rank& rank, const tape::Thread& thread,
                        std::vector<const Operation*>& operations) {
  if (is_blocked(thread) && is_active(thread.call)) operations.push_back(&thread.call);
  if (is_blocked(thread) && is_active(thread.second)) operations.push_back(&thread.second);
  if (is_polling(rank, thread) && is_active(thread.polled_probe) &&
      thread.polled_probe.order == thread.activity)
    operations.push_back(&thread.polled_probe);
}

}  // namespace

bool is_blocked(const tape::Thread& thread) {
  return thread.inside != 0 && thread.of_runtime == 0 && !tape::is_poll(tape::role(thread.call.call));
}

const tape::Flush* open_flush(const Rank& rank, const tape::Thread& thread) {
  for (const tape::Flush& flush : rank.tape.flushes)
    if (flush.life.ended == 0 && flush.life.tid == thread.tid) return &flush;
  return nullptr;
}

uint64_t idle_ns(const Rank& rank, const tape::Worker& worker) {
  for (const tape::WorkerView& view : rank.view.workers)
    if (view.handle == worker.handle) return view.idle_ns;
  return 0;
}

bool is_neglected(const Rank& rank, const tape::Worker& worker) {
  return worker.life.ended != 0 || idle_ns(rank, worker) >= kSettled;
}

bool is_polling(const Rank& rank, const tape::Thread& thread) {
  const tape::ThreadView* view = rank.thread_view(thread.tid);
  if (thread.of_runtime != 0 || view == nullptr) return false;
  // Progressing a worker is a wait only where a flush is known to be open.
  const bool awaits_flush =
      tape::is_transport(thread.call.call) && thread.inside == 0 && open_flush(rank, thread) != nullptr;
  if (!awaits_flush && !tape::is_poll(tape::role(thread.call.call))) return false;
  return thread.inside != 0 || view->poll_idle_ns < view->quiet_ns / 2;
}

uint64_t quiet_ns(const Rank& rank) {
  uint64_t least = UINT64_MAX;
  for (const tape::Thread& thread : rank.tape.threads) {
    const tape::ThreadView* view = rank.thread_view(thread.tid);
    if (thread.of_runtime == 0) least = std::min(least, view != nullptr ? view->quiet_ns : 0);
  }
  return least != UINT64_MAX
             ? least
             : rank.view.seen_ns - std::min(rank.view.seen_ns, rank.tape.process.start.monotonic_ns);
}

std::vector<const Operation*> awaited(const Rank& rank, const tape::Thread& thread) {
  std::vector<const Operation*> operations;
  add_own_operations(rank, thread, operations);
  for (const tape::Request& request : rank.tape.requests)
    if (request.asked_by == thread.tid && request.asked_at == thread.activity && is_active(request.operation))
      operations.push_back(&request.operation);
  std::stable_sort(operations.begin(), operations.end(),
                   [](auto* a, auto* b) { return a->since < b->since; });
  return operations;
}

std::vector<const Operation*> pending(const Rank& rank) {
  std::vector<const Operation*> operations;
  for (const tape::Thread& thread : rank.tape.threads) add_own_operations(rank, thread, operations);
  for (const tape::Request& request : rank.tape.requests)
    if (is_active(request.operation)) operations.push_back(&request.operation);
  std::erase_if(operations,
                [](auto* one) { return one->peer == tape::kNoPeer && one->action < Action::transfer; });
  std::stable_sort(operations.begin(), operations.end(),
                   [](auto* a, auto* b) { return a->since < b->since; });
  return operations;
}

std::string_view state_of(const Rank& rank) {
  // What the stop of a job did to a rank says less than what the rank was doing.
  switch (rank.view.fate.after_stop ? EndKind::none : end_of(rank).kind) {
    case EndKind::completed: return "finished";
    case EndKind::fault: return "crashed";
    case EndKind::aborted:
    case EndKind::failed: return "aborted";
    case EndKind::exited: return "exited";
    case EndKind::terminated:
    case EndKind::killed: return "killed";
    case EndKind::vanished: return "lost";
    case EndKind::none: break;
  }
  if (rank.tape.process.phase == tape::Phase::finalized && rank.view.fate.dead) return "finished";
  if (rank.is_lost) return "lost";
  if (rank.is_stopped()) return "stopped";
  if (rank.view.is_unrecorded)
    return rank.view.is_moving ? "running" : rank.view.call.empty() ? "outside" : "waiting";
  const tape::Thread* thread = rank.main_thread();
  if (quiet_ns(rank) < kSettled) return "running";
  if (thread != nullptr && is_blocked(*thread)) return "waiting";
  return thread != nullptr && is_polling(rank, *thread) ? "polling" : "outside";
}

std::string_view call_of(const Rank& rank) {
  if (rank.view.is_unrecorded) return rank.view.call;
  const tape::Thread* thread = rank.main_thread();
  const bool in_call = thread != nullptr && (thread->inside != 0 || is_polling(rank, *thread));
  return in_call ? tape::info(thread->call.call).name : "";
}

const tape::RawStack* main_stack(const Rank& rank) {
  const End end = end_of(rank.whole());
  const tape::RawStack* ending =
      end.has_ending() && !rank.view.ending_stack.addresses.empty() ? &rank.view.ending_stack : nullptr;
  if (ending != nullptr && end.kind != EndKind::terminated && !rank.view.fate.after_stop) return ending;
  const tape::Thread* thread = rank.main_thread();
  const tape::RawStack* stack =
      rank.stack_of(thread != nullptr ? thread->tid : static_cast<uint64_t>(rank.view.pid));
  if (stack == nullptr && rank.view.stacks_current && !rank.view.stacks.empty())
    stack = rank.view.stacks.data();
  return stack != nullptr ? stack : ending;
}

}  // namespace ranktape::job
