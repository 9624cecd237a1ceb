#include "diagnose/joins/inner_stacks.h"

#include <cstring>

namespace ranktape::diagnose {
namespace {

using stacks::Frame;
using stacks::Origin;

// What lies below the place of waiting is different in each sample of a thread that spins.
void cut_at_wait(std::vector<Frame>& frames, bool sleeps) {
  auto last = std::ranges::find_if(frames, [&](const Frame& frame) {
    return frame.origin != Origin::runtime || (!sleeps && is_progress(frame));
  });
  if (sleeps && last != frames.end()) ++last;
  frames.erase(last, frames.end());
}

// A frame without a name stands for its library, since the offsets within one function differ.
std::vector<std::string> names_of(std::span<const Frame> frames) {
  std::vector<std::string> names;
  for (const Frame& frame : frames) names.push_back(frame.function.empty() ? frame.module : frame.function);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace

std::vector<Frame> inner_frames(const job::Job& job, const job::Rank& rank, const tape::RawStack& stack) {
  std::vector<Frame> frames = job.frames(rank, stack);
  std::ranges::reverse(frames);
  frames.erase(frames.begin(), std::ranges::find(frames, Origin::runtime, &Frame::origin));
  return frames;
}

bool is_progress(const Frame& frame) { return strcasestr(frame.function.c_str(), "progress") != nullptr; }

std::vector<InnerStack> group_inner_stacks(const JoinedWorld& world,
                                           std::span<const job::Rank* const> ranks) {
  std::map<std::vector<std::string>, InnerStack> by_names;
  for (const job::Rank* rank : ranks) {
    const job::Thread* thread = rank->main_thread();
    const tape::RawStack* stack =
        thread != nullptr && thread->is_inside ? world.details(*rank).stack_of(thread->tid) : nullptr;
    if (stack == nullptr) continue;
    std::vector<Frame> frames = inner_frames(world.job, *rank, *stack);
    cut_at_wait(frames, thread->asleep_ns >= job::kSettled);
    if (frames.empty()) continue;
    std::vector<std::string> names = names_of(frames);
    by_names.try_emplace(std::move(names), InnerStack{std::move(frames)})
        .first->second.ranks.push_back(rank->rank);
  }
  // A sample may have caught a thread in a function that its loop calls. Such names sort right after the
  // loop's.
  std::vector<InnerStack> groups;
  std::span<const std::string> loop;
  for (auto& [names, group] : by_names) {
    if (!loop.empty() && names.size() > loop.size() && std::equal(loop.begin(), loop.end(), names.begin())) {
      append(groups.back().ranks, group.ranks);
      continue;
    }
    loop = names;
    groups.push_back(std::move(group));
  }
  for (InnerStack& group : groups) group.ranks = sorted(std::move(group.ranks));
  std::ranges::sort(groups, {},
                    [](const InnerStack& one) { return std::pair(one.ranks.size(), one.ranks[0]); });
  return groups;
}

}  // namespace ranktape::diagnose
