// unmatched-message: a rank has waited for a persistent request without starting it. That wait returns at
// once, and the peer waits for ever.
#include "diagnose/rules/misuses.h"

namespace ranktape::diagnose {
namespace {

// A program that does so this often does so on purpose, unless the channel has never been used.
constexpr uint64_t kHabit = 16;

bool is_counterpart(const job::Misuse& idle, const job::Rank& waiter, const job::Operation& awaited) {
  const auto tag = static_cast<int32_t>(idle.second);
  return idle.comm == awaited.comm && static_cast<int32_t>(idle.first) == waiter.rank &&
         (tape::role(idle.other_call) == tape::Role::receive) == awaited.is_send() &&
         (tag == awaited.tag || tag == tape::kAnyTag || awaited.tag == tape::kAnyTag);
}

std::optional<Explanation> idle_counterpart(const AnalyzedWorld& world, const Wait& wait, const Need& need) {
  const job::Rank* peer = need.is_for_message() ? world.find(need.operation->peer) : nullptr;
  if (peer == nullptr) return std::nullopt;
  const job::Operation& awaited = *need.operation;
  const Flow& flow = awaited.is_send()
                         ? world.matching.flow(peer->rank, {awaited.comm, wait.rank->rank, awaited.tag})
                         : world.matching.flow(wait.rank->rank, {awaited.comm, peer->rank, awaited.tag});
  const bool is_unused = (awaited.is_send() ? flow.received : flow.sent) == 0;
  uint64_t idle_waits = 0;
  const job::Incident* counterpart = nullptr;
  for (const job::Incident& incident : peer->incidents) {
    const auto* idle = incident.as<job::Misuse>();
    if (idle == nullptr || idle->sort != tape::Misuse::idle_wait) continue;
    idle_waits += incident.count;
    if (is_counterpart(*idle, *wait.rank, awaited)) counterpart = &incident;
  }
  if (counterpart == nullptr || (idle_waits >= kHabit && !is_unused)) return std::nullopt;
  const SeenMisuse seen{peer, counterpart};
  Explanation cause = mistake_of(seen, UnstartedRequest{seen}).explanation;
  return cause.rests_on_record(is_unused || idle_waits == 1);
}

}  // namespace

std::optional<Explanation> UnstartedRequest::behind_waits(const AnalyzedWorld& world,
                                                          const Explanation& hang) {
  if (!hang.is<UnmatchedMessage, Deadlock, CollectiveMismatch>()) return std::nullopt;
  for (const int32_t rank : hang.culprits)
    for (const Wait& wait : world.waits_of(rank))
      for (const Need& need : wait.needs)
        if (std::optional<Explanation> cause = idle_counterpart(world, wait, need))
          return cause->is_proven = hang.is_proven, cause;
  return std::nullopt;
}

}  // namespace ranktape::diagnose
