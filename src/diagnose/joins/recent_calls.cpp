#include "diagnose/joins/recent_calls.h"

#include "diagnose/joins/call_steps.h"
#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {
namespace {

constexpr int32_t kMostReplayed = 1024;
constexpr int32_t kMostReplayedAtEnd = 32;
constexpr size_t kMostSteps = 8 << 20;

using ChannelKey = std::tuple<int32_t, int32_t, job::CommId, int32_t>;  // sender, receiver, communicator, tag

struct ChannelSteps {
  std::vector<uint32_t> sends;
  std::vector<uint32_t> receives;
};

// A receive is numbered when it completes, but takes its message in the order of posting.
void renumber_by_posting(std::span<Step> steps, std::vector<uint32_t>& receives) {
  const auto posted = [&](uint32_t index) { return steps[index].start + 1; };
  if (!std::ranges::is_sorted(receives, {}, posted)) {
    std::vector<uint64_t> numbers;
    numbers.reserve(receives.size());
    for (const uint32_t index : receives) numbers.push_back(steps[index].number);
    std::ranges::stable_sort(receives, {}, posted);
    for (size_t i = 0; i < receives.size(); i++) steps[receives[i]].number = numbers[i];
  }
  // It is not known which message went to one that was posted before the history, or together with another.
  for (size_t i = 0; i < receives.size(); i++)
    if (posted(receives[i]) == 0 || (i > 0 && posted(receives[i]) == posted(receives[i - 1])) ||
        (i + 1 < receives.size() && posted(receives[i]) == posted(receives[i + 1])))
      steps[receives[i]].datatype = 0;
}

bool counts_from_one(std::span<const Step> steps, std::span<const uint32_t> indices) {
  return std::ranges::all_of(indices, [&, expected = uint64_t{0}](uint32_t index) mutable {
    return steps[index].number == ++expected;
  });
}

bool has_folded(const job::Rank& rank, job::CommId comm, int32_t peer) {
  return std::ranges::any_of(rank.tag_totals,
                             [&](const job::TagTotal& one) { return one.comm == comm && one.peer == peer; });
}

// A receive that never completed may have taken a message all the same.
bool has_left_receive(const job::Rank& rank, job::CommId comm, int32_t source, int32_t tag) {
  return std::ranges::any_of(rank.operations, [&](const job::Operation& one) {
    return one.action == tape::Action::receive && one.comm == comm &&
           (one.peer == source || one.peer == tape::kAnyPeer) && (one.tag == tag || one.tag == tape::kAnyTag);
  });
}

}  // namespace

RecentCalls::RecentCalls(const JoinedWorld& world) {
  if (!world.has_finalized() || world.size > (world.job.is_awaited ? kMostReplayedAtEnd : kMostReplayed))
    return;
  steps_.resize(static_cast<size_t>(world.size));
  for (const job::Rank& rank : world.ranks)
    if (world.is_rank(rank.rank))
      steps_[static_cast<size_t>(rank.rank)] = steps_in_history(world.job, rank, kMostSteps / steps_.size());
  join_messages(world);
  join_collectives(world);
}

void RecentCalls::join_messages(const JoinedWorld& world) {
  std::map<ChannelKey, ChannelSteps> channels;
  for (int32_t rank = 0; rank < size(); rank++) {
    for (uint32_t index = 0; const Step& step : steps_of(rank)) {
      const bool is_numbered = step.number != 0 && world.is_rank(step.peer);
      if (is_numbered && step.kind == Step::Kind::send)
        channels[{rank, step.peer, step.comm, step.tag}].sends.push_back(index);
      if (is_numbered && step.kind == Step::Kind::receive)
        channels[{step.peer, rank, step.comm, step.tag}].receives.push_back(index);
      index++;
    }
  }
  for (auto& [key, channel] : channels) {
    const auto [from, to, comm, tag] = key;
    auto& [sends, receives] = channel;
    if (sends.empty() || receives.empty() || !world.is_sure_everywhere(comm) ||
        has_left_receive(*world.find(to), comm, from, tag))
      continue;
    std::vector<Step>& ours = steps_[static_cast<size_t>(from)];
    std::vector<Step>& theirs = steps_[static_cast<size_t>(to)];
    // The numbers of a tag begin anew after it has been folded into a total, at each end in its own time.
    if ((has_folded(*world.find(from), comm, to) || has_folded(*world.find(to), comm, from)) &&
        (sends.size() != receives.size() || !counts_from_one(ours, sends) ||
         !counts_from_one(theirs, receives)))
      continue;
    renumber_by_posting(theirs, receives);
    for (size_t i = 0, j = 0; i < sends.size() && j < receives.size();) {
      Step& send = ours[sends[i]];
      Step& receive = theirs[receives[j]];
      if (send.number == receive.number) {
        send.partner = {to, receives[j]};
        receive.partner = {from, sends[i]};
      }
      (send.number < receive.number ? i : j)++;
    }
  }
}

void RecentCalls::join_collectives(const JoinedWorld& world) {
  std::map<std::pair<job::CommId, uint64_t>, uint32_t> indices;
  for (int32_t rank = 0; rank < size(); rank++) {
    for (uint32_t index = 0; Step & step : steps_[static_cast<size_t>(rank)]) {
      if (step.kind == Step::Kind::collective) {
        step.start = indices.try_emplace({step.comm, step.number}, collectives_.size()).first->second;
        if (step.start == collectives_.size()) collectives_.emplace_back();
        if (step.comm != tape::kSelfComm && world.is_sure_everywhere(step.comm))
          collectives_[step.start].push_back({rank, index});
      }
      index++;
    }
  }
}

}  // namespace ranktape::diagnose
