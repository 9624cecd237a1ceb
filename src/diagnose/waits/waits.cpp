#include "diagnose/waits/waits.h"

#include "base/quantities.h"
#include "diagnose/waits/layers.h"
#include "tape/terms/foreign_code.h"

namespace ranktape::diagnose {
namespace {

// A new session may follow the last one, unless the rank has ended. Ranks that have ended matter only while
// others wait.
bool has_finalized_in(const job::Rank& rank, const job::Thread& thread, bool does_any_wait) {
  if (rank.phase != tape::Phase::finalized || tape::role(thread.call.call) != tape::Role::finalize)
    return false;
  const bool is_gone = rank.end.is_dead && does_any_wait;
  return thread.call.call == tape::Call::MPI_Finalize ? is_gone || thread.quiet_ns >= job::kSettled
                                                      : is_gone && rank.end.kind == job::EndKind::completed;
}

// Where the sampled stack shows a thread that the tape has inside a call. An exception or a longjmp can leave
// a call without the recorder's knowing, and a callback can run under one.
enum class Sampled : uint8_t { in_call, in_callback, outside, missed };

Sampled read_stack(const job::RankDetails& details, int32_t tid) {
  const tape::RawStack* stack = details.stack_of(tid);
  if (stack == nullptr) return Sampled::missed;
  bool has_passed_program = false;
  bool has_passed_runtime = false;
  bool is_at_start = false;
  for (const uint64_t address : stack->addresses) {
    const tape::Binary* binary = details.loaded_binary_at(address);
    is_at_start = false;
    if (binary == nullptr) continue;
    const std::string_view name = file_name(binary->path);
    const bool is_executable = binary == details.binaries.data();
    if (tape::is_runtime_library(name)) {
      if (has_passed_program) return Sampled::in_callback;
      // The call's wrapper. A tool may have made that call.
      if (name.starts_with("libranktape.")) return Sampled::in_call;
      has_passed_runtime = true;
    }
    has_passed_program = has_passed_program || is_executable || tape::may_be_programs_code(name);
    is_at_start = is_executable || name.starts_with("libc.");
  }
  // A stack that does not end where a thread begins may only have been cut short.
  const bool is_whole = is_at_start && !stack->truncated && stack->addresses.size() > 2;
  return is_whole && !has_passed_runtime ? Sampled::outside : Sampled::in_call;
}

// MPI may run the reduction of a nonblocking collective under any later call. A thread that is short of
// processor time may yield no stack, so the tape has to be enough to rule that out.
bool may_run_callback(const job::Rank& rank, const job::Thread& thread, Sampled sampled) {
  if (rank.phase == tape::Phase::finalized && rank.end.is_dead) return false;
  if (thread.is_nested || sampled == Sampled::in_callback) return true;
  return std::ranges::any_of(rank.operations, [&](const job::Operation& one) {
    return one.has_user_reduction && (!one.is_blocking || sampled == Sampled::missed);
  });
}

class StackReader {
 public:
  explicit StackReader(const job::Job& job) : job_(job) {}

  Sampled of(const job::Rank& rank, const job::Thread& thread) {
    if (!rank.has_current_stacks || thread.activity != job::Activity::blocked ||
        tape::is_transport(thread.call.call))
      return Sampled::in_call;
    if (rank.fingerprints.stacks == 0) return read_stack(job_.details(rank), thread.tid);
    // Spinning ranks have many different stacks, but each place is looked at once.
    const auto [known, is_new] =
        by_place_.try_emplace({rank.fingerprints.place, &thread - rank.threads.data()});
    if (is_new) known->second = read_stack(job_.details(rank), thread.tid);
    return known->second;
  }

 private:
  const job::Job& job_;
  std::map<std::pair<uint64_t, ptrdiff_t>, Sampled> by_place_;  // and the thread's position
};

}  // namespace

AnalyzedWorld::AnalyzedWorld(const job::Job& whole, const job::World& part) : JoinedWorld(whole, part) {
  const Stages stages(*this);
  StackReader stacks(whole);
  const bool does_any_wait = std::ranges::any_of(
      ranks, [](const job::Rank& rank) { return std::ranges::any_of(rank.threads, &job::Thread::waits); });
  for (const job::Rank& rank : ranks) {
    wait_starts_.resize(static_cast<size_t>(rank.rank) + 1, static_cast<uint32_t>(waits_.size()));
    if (rank.is_stopped() || rank.is_old) continue;
    for (const job::Thread& thread : rank.threads) {
      if (!thread.waits() && !has_finalized_in(rank, thread, does_any_wait)) continue;
      const Sampled sampled = stacks.of(rank, thread);
      if (sampled == Sampled::outside) continue;
      const bool ends_with_any =
          thread.activity == job::Activity::polling || tape::role(thread.call.call) == tape::Role::wait_any;
      Needs needs = needs_of({*this, stages, rank, thread, implied_, events_});
      // What has completed would have ended these waits.
      if (ends_with_any || needs.size() == 1)
        for (Need& need : needs) need.may_be_done = false;
      if (!needs.empty())
        waits_.push_back(
            {&rank, &thread, ends_with_any, may_run_callback(rank, thread, sampled), std::move(needs)});
    }
  }
  wait_starts_.resize(static_cast<size_t>(size) + 1, static_cast<uint32_t>(waits_.size()));
}

std::span<const Wait> AnalyzedWorld::waits_of(int32_t rank) const {
  if (!is_rank(rank)) return {};
  const auto number = static_cast<size_t>(rank);
  return waits().subspan(wait_starts_[number], wait_starts_[number + 1] - wait_starts_[number]);
}

}  // namespace ranktape::diagnose
