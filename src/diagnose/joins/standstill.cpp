#include "diagnose/joins/standstill.h"

#include "tape/terms/system_calls.h"

namespace ranktape::diagnose {
namespace {

bool reads_from_process(const job::RankDetails& details, int32_t tid) {
  const auto file = details.awaited_files.find(tid);
  return file != details.awaited_files.end() &&
         (file->second.starts_with("socket:") || file->second.starts_with("pipe:"));
}

bool has_open_request(const job::RankDetails& details) {
  return std::ranges::any_of(details.event_state.requests,
                             [](const job::UcpRequest& one) { return !one.is_complete; });
}

}  // namespace

bool Standstill::is_total() const {
  if (!is_total_)
    is_total_ = world_.missing.empty() && world_.ranks.size() <= world_.detail_allowance() &&
                std::ranges::none_of(world_.ranks, [&](const job::Rank& rank) { return may_act(rank); });
  return *is_total_;
}

bool Standstill::may_act(const job::Rank& rank) const {
  if (rank.state() == job::State::finished || (rank.end.is_dead && !rank.end.after_stop)) return false;
  return rank.is_old || rank.is_stopped() || rank.quiet_ns() < job::kSettled ||
         std::ranges::any_of(rank.threads, [&](const job::Thread& thread) { return may_act(rank, thread); });
}

bool Standstill::may_act(const job::Rank& rank, const job::Thread& thread) const {
  if (thread.of_runtime || thread.is_parked || thread.awaited_thread != 0) return false;
  // A thread that expects nothing of its worker may be progressing it in the course of other work.
  if (thread.waits())
    return thread.call.call == tape::Call::ucp_worker_progress && !has_open_request(world_.details(rank));
  if (thread.state != job::KernelState::sleeping) return true;
  switch (thread.system_call) {
    case tape::system_call::kNanosleep:
    case tape::system_call::kClockNanosleep: return true;
    case tape::system_call::kPause: return false;
    case tape::system_call::kWait4:
    case tape::system_call::kWaitid:
      return std::ranges::none_of(world_.ranks, [&](const job::Rank& other) {
        return other.parent_pid == rank.pid && other.shares_host_with(rank);
      });
    // Libraries keep threads of their own, which never make a call.
    default: return thread.is_recorded && !reads_from_process(world_.details(rank), thread.tid);
  }
}

bool is_helper_thread(const job::Rank& rank, const job::Thread& thread) {
  const job::Thread* first = rank.thread(rank.pid);
  return first != nullptr && first != &thread && first->awaited_thread == 0 && !first->is_parked;
}

}  // namespace ranktape::diagnose
