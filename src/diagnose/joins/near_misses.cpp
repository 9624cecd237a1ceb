#include "diagnose/joins/near_misses.h"

namespace ranktape::diagnose {

std::vector<NearMiss> near_misses_at(const JoinedWorld& world, int32_t receiver,
                                     const job::Operation& receive) {
  using Part = NearMiss::Part;
  std::vector<NearMiss> misses;
  if (receive.is_epoch()) return misses;
  for (const Flow& flow : world.matching.inbox(receiver)) {
    const Envelope& sent = flow.envelope;
    if (flow.unclaimed() == 0 || flow.at_sender == nullptr || sent.tag < 0) continue;
    const bool other_tag = receive.tag != tape::kAnyTag && receive.tag != sent.tag;
    const bool other_comm = receive.comm != sent.comm;
    const bool other_source = receive.peer != tape::kAnyPeer && receive.peer != sent.source;
    if (int{other_tag} + int{other_comm} + int{other_source} == 1)
      misses.push_back({other_tag ? Part::tag : other_comm ? Part::comm : Part::source, &flow});
  }
  std::ranges::stable_sort(misses, {}, &NearMiss::differs_in);
  return misses;
}

std::vector<NearMiss> near_misses_elsewhere(const JoinedWorld& world, int32_t receiver,
                                            const job::Operation& receive) {
  constexpr size_t kMost = 64;
  std::vector<NearMiss> misses;
  if (receive.tag < 0) return misses;
  const auto flows = world.matching.unclaimed_like({receive.comm, receive.peer, receive.tag});
  for (const Flow* flow : flows.first(std::min(flows.size(), kMost)))
    if (flow->receiver != receiver) misses.push_back({NearMiss::Part::destination, flow});
  return misses;
}

SourceCounts count_sources(const JoinedWorld& world, int32_t receiver, const job::Operation& receive,
                           const RankSet& sources) {
  std::map<int32_t, uint64_t> sent;
  for (const Flow& flow : world.matching.inbox(receiver))
    if (flow.envelope.comm == receive.comm &&
        (receive.tag == tape::kAnyTag || receive.tag == flow.envelope.tag))
      sent[flow.envelope.source] += flow.sent;
  SourceCounts counts;
  for (const int32_t source : sources)
    if (const auto found = sent.find(source); source != receiver)
      counts[found != sent.end() ? found->second : 0].push_back(source);
  return counts;
}

}  // namespace ranktape::diagnose
