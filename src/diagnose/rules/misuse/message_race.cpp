// message-race: a receive from any source could have matched another sender's message. It could, unless that
// was sent only after its sender had heard, by some chain of messages, that the receive had completed.
#include "diagnose/rules/misuses.h"

namespace ranktape::diagnose {
namespace {

constexpr size_t kMostReceivers = 64;
constexpr size_t kRivalSteps = 512;

// For each step of each rank, how many steps of `receiver` have surely come before it.
std::vector<std::vector<uint32_t>> steps_known(const RecentCalls& calls, std::span<const StepId> order,
                                               int32_t receiver) {
  std::vector<std::vector<uint32_t>> known;
  known.reserve(static_cast<size_t>(calls.size()));
  for (int32_t rank = 0; rank < calls.size(); rank++) known.emplace_back(calls.steps_of(rank).size() + 1);
  const auto before = [&](StepId id) {
    return id.rank == receiver ? id.index : known[static_cast<size_t>(id.rank)][id.index];
  };
  std::vector<std::optional<uint32_t>> after_collectives(calls.collective_count());
  for (const StepId id : order) {
    const Step& step = calls[id];
    const Step& send = step.kind == Step::Kind::send_end ? calls[{id.rank, step.start}] : step;
    uint32_t heard = before(id);
    if (step.kind == Step::Kind::receive) {
      // What the sender knew may lie before its history.
      heard = std::max(heard, step.partner.exists() ? before(step.partner) : UINT32_MAX);
    } else if (tape::role(send.call) == tape::Role::synchronous_send && send.partner.exists()) {
      const StepId posted{send.partner.rank, calls[send.partner].start};
      heard = std::max(heard, posted.rank == receiver         ? send.partner.index + 1
                              : posted.index != StepId::kNone ? before(posted)
                                                              : 0);
    } else if (step.kind == Step::Kind::collective) {
      std::optional<uint32_t>& after = after_collectives[step.start];
      if (!after)
        for (const StepId member : calls.members_in(step))
          after = std::max(after.value_or(0), before(member));
      heard = std::max(heard, after.value_or(UINT32_MAX));
    }
    known[static_cast<size_t>(id.rank)][id.index + 1] = heard;
  }
  return known;
}

// The steps after a receive, up to a call of which the replay does not follow how it orders the ranks.
std::span<const Step> comparable_steps(std::span<const Step> later) {
  bool has_started_collective = false;
  const auto end = std::ranges::find_if(later, [&](const Step& step) {
    const tape::Role role = tape::role(step.call);
    if (step.kind == Step::Kind::wait || step.kind == Step::Kind::choice) return has_started_collective;
    if (step.kind != Step::Kind::call || !(tape::is_collective(role) || tape::is_one_sided(role)))
      return false;
    has_started_collective = true;
    return !tape::returns_request(step.call);
  });
  return {later.begin(), end};
}

void find_races(const AnalyzedWorld& world, std::span<const StepId> order, int32_t rank,
                std::vector<Mistake>& mistakes) {
  const RecentCalls& calls = world.recent_calls();
  const std::span<const Step> steps = calls.steps_of(rank);
  const std::vector<std::vector<uint32_t>> known = steps_known(calls, order, rank);
  std::map<job::Site, size_t> indices;
  for (uint32_t index = 0; index < steps.size(); index++) {
    const Step& receive = steps[index];
    if (!receive.is_from_any) continue;
    for (const Step& later :
         comparable_steps(steps.subspan(index + 1, std::min(kRivalSteps, steps.size() - index - 1)))) {
      if (later.kind != Step::Kind::receive || !later.partner.exists() || later.comm != receive.comm ||
          later.peer == receive.peer || later.peer == rank ||
          (later.tag != receive.tag && !receive.has_any_tag) ||
          (later.start + 1 < receive.start + 1 && !later.is_from_any) ||
          known[static_cast<size_t>(later.peer)][later.partner.index] > index)
        continue;
      const Step& rival = calls[later.partner];
      const size_t at = indices.try_emplace(receive.site, mistakes.size()).first->second;
      if (at == mistakes.size())
        mistakes.push_back(misuse_at(*world.find(rank), receive.site,
                                     MessageRace{world.find(rank),
                                                 &receive,
                                                 receive.partner.exists() ? &calls[receive.partner] : nullptr,
                                                 {world.find(later.peer), rival.site, rival.call}},
                                     {rank}, 0));
      mistakes[at].explanation.times++;
      break;
    }
  }
}

}  // namespace

void MessageRace::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  if (!world.is_strict()) return;
  const RecentCalls& calls = world.recent_calls();
  Ranks receivers;
  for (int32_t rank = 0; rank < calls.size() && receivers.size() < kMostReceivers; rank++)
    if (std::ranges::any_of(calls.steps_of(rank), &Step::is_from_any)) receivers.push_back(rank);
  if (receivers.empty()) return;
  const std::vector<StepId> order = replay_unbuffered(calls, true).order;
  size_t steps = 0;
  for (int32_t rank = 0; rank < calls.size(); rank++) steps += calls.steps_of(rank).size();
  if (order.size() != steps) return;
  for (const int32_t rank : receivers) find_races(world, order, rank, mistakes);
}

}  // namespace ranktape::diagnose
