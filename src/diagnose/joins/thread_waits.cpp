#include "diagnose/joins/thread_waits.h"

#include <algorithm>

#include "tape/terms/system_calls.h"

namespace ranktape::diagnose {
namespace {

using stacks::Frame;

std::vector<Frame> frames_of(const job::Job& job, const job::Rank& rank, const job::Thread& thread) {
  const tape::RawStack* stack = job.details(rank).stack_of(thread.tid);
  return stack != nullptr ? job.frames(rank, *stack) : std::vector<Frame>();
}

bool has_openmp(std::span<const Frame> frames) { return std::ranges::any_of(frames, &Frame::is_in_openmp); }

// The OpenMP library runs nothing below it but the C library's sleeps.
bool waits_in_openmp(std::span<const Frame> frames) {
  const auto outer = std::ranges::find_if_not(frames, &Frame::is_in_language_library);
  return has_openmp({frames.begin(), outer});
}

bool sleeps_on_futex(const job::Thread& thread) {
  return thread.state == job::KernelState::sleeping && thread.system_call == tape::system_call::kFutex;
}

// Of the other threads for whose stack `is_candidate` holds, the one that is most at work.
template <typename Test>
const job::Thread* busiest(const job::Job& job, const job::Rank& rank, const job::Thread& waiter,
                           Test is_candidate) {
  const job::Thread* best = nullptr;
  for (const job::Thread& other : rank.threads)
    if (&other != &waiter && !other.of_runtime &&
        (best == nullptr || other.processor_share > best->processor_share) &&
        is_candidate(other, frames_of(job, rank, other)))
      best = &other;
  return best;
}

ThreadWait wait_of(const job::Job& job, const job::Rank& rank, const job::Thread& thread) {
  using Way = ThreadWait::Way;
  if (thread.mutex_owner != 0) return {&thread, rank.thread(thread.mutex_owner), Way::mutex};
  if (const job::Thread* joined = rank.thread(thread.awaited_thread)) return {&thread, joined, Way::join};
  if (waits_in_openmp(frames_of(job, rank, thread))) {
    const auto works_in_region = [](const job::Thread&, std::span<const Frame> frames) {
      return has_openmp(frames) && !waits_in_openmp(frames);
    };
    return {&thread, busiest(job, rank, thread, works_in_region), Way::openmp};
  }
  const auto works = [](const job::Thread& other, std::span<const Frame> frames) {
    return !sleeps_on_futex(other) && std::ranges::any_of(frames, &Frame::is_own);
  };
  return {&thread, sleeps_on_futex(thread) ? busiest(job, rank, thread, works) : nullptr, Way::futex};
}

}  // namespace

std::vector<ThreadWait> follow_thread_waits(const job::Job& job, const job::Rank& rank) {
  std::vector<ThreadWait> chain;
  for (const job::Thread* thread = rank.thread(rank.main_tid());
       thread != nullptr && thread->activity == job::Activity::outside;) {
    const ThreadWait wait = wait_of(job, rank, *thread);
    // In a cycle no thread is more at fault than the first.
    if (wait.holder == thread || std::ranges::count(chain, wait.holder, &ThreadWait::waiter) != 0) return {};
    if ((thread = wait.holder) != nullptr) chain.push_back(wait);
  }
  return chain;
}

}  // namespace ranktape::diagnose
