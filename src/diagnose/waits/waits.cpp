#include "diagnose/waits/waits.h"

#include "base/quantities.h"
#include "diagnose/waits/layers.h"
#include "tape/terms/runtime.h"

namespace ranktape::diagnose {
namespace {

bool has_finalized_in(const job::Rank& rank, const job::Thread& thread) {
  return thread.call.call == tape::Call::MPI_Finalize && rank.phase == tape::Phase::finalized &&
         thread.quiet_ns >= job::kSettled;
}

// An exception or a longjmp can leave a call without the recorder's knowing. The sampled stack then has no
// frame of the library.
class LeftCalls {
 public:
  explicit LeftCalls(const job::Job& job) : job_(job) {}

  bool has(const job::Rank& rank, const job::Thread& thread) {
    if (!rank.has_current_stacks || thread.activity != job::Activity::blocked ||
        tape::is_transport(thread.call.call))
      return false;
    if (rank.fingerprints.stacks == 0) return lacks_library(rank, thread.tid);
    const auto [known, is_new] =
        by_fingerprint_.try_emplace({rank.fingerprints.stacks, &thread - rank.threads.data()});
    if (is_new) known->second = lacks_library(rank, thread.tid);
    return known->second;
  }

 private:
  bool lacks_library(const job::Rank& rank, int32_t tid) const {
    const job::RankDetails& details = job_.details(rank);
    const tape::RawStack* stack = details.stack_of(tid);
    // A stack that does not end where a thread begins may only have been cut short.
    bool is_whole = false;
    for (const uint64_t address :
         stack != nullptr && !stack->truncated ? std::span(stack->addresses) : std::span<const uint64_t>()) {
      const tape::Binary* binary = details.loaded_binary_at(address);
      if (binary != nullptr && tape::is_runtime_library(binary->path)) return false;
      is_whole = binary != nullptr &&
                 (binary == details.binaries.data() || file_name(binary->path).starts_with("libc."));
    }
    return is_whole && stack->addresses.size() > 2;
  }

  const job::Job& job_;
  std::map<std::pair<uint64_t, ptrdiff_t>, bool> by_fingerprint_;  // and the thread's position
};

}  // namespace

AnalyzedWorld::AnalyzedWorld(const job::Job& whole, const job::World& part) : JoinedWorld(whole, part) {
  const Stages stages(*this);
  LeftCalls left_calls(whole);
  for (const job::Rank& rank : ranks) {
    wait_starts_.resize(static_cast<size_t>(rank.rank) + 1, static_cast<uint32_t>(waits_.size()));
    if (rank.is_stopped() || rank.is_old) continue;
    for (const job::Thread& thread : rank.threads) {
      if (thread.waits() ? left_calls.has(rank, thread) : !has_finalized_in(rank, thread)) continue;
      const bool ends_with_any =
          thread.activity == job::Activity::polling || tape::role(thread.call.call) == tape::Role::wait_any;
      Needs needs = needs_of({*this, stages, rank, thread, implied_});
      // What has completed would have ended these waits.
      if (ends_with_any || needs.size() == 1)
        for (Need& need : needs) need.may_be_done = false;
      if (!needs.empty()) waits_.push_back({&rank, &thread, ends_with_any, std::move(needs)});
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
