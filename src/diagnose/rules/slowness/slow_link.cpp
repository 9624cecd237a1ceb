// slow-link: a round trip between two hosts takes much longer than between the others.
#include "diagnose/explanation.h"
#include "diagnose/joins/contrasts.h"

namespace ranktape::diagnose {
namespace {

using HostPair = std::pair<std::string, std::string>;

std::map<std::string, std::string> hosts_by_address(const job::Job& job) {
  std::map<std::string, std::string> names;
  for (const auto& [name, facts] : job.hosts)
    for (const tape::Interface& interface : facts.interfaces)
      for (const std::string& address : interface.addresses)
        if (!interface.is_loopback) names[address.substr(0, address.find('/'))] = name;
  return names;
}

std::vector<SlowLink::Link> links_of(const AnalyzedWorld& world) {
  // The shortest of fewer round trips could still have met a busy host.
  constexpr uint64_t kLeastSegments = 50;
  const std::map<std::string, std::string> hosts = hosts_by_address(world.job);
  std::map<HostPair, SlowLink::Link> by_pair;
  for (const job::Rank* rank : sample_of(world, {})) {
    for (const tape::TcpTraffic& one : world.details(*rank).time.tcp) {
      const auto peer = hosts.find(one.address);
      if (one.is_local || one.segments == 0 || peer == hosts.end()) continue;
      const HostPair pair = std::minmax(rank->host->name, peer->second);
      SlowLink::Link& link =
          by_pair.try_emplace(pair, SlowLink::Link{pair.first, pair.second, one.round_trip}).first->second;
      link.round_trip = std::min(link.round_trip, one.round_trip);
      link.segments = std::max(link.segments, one.segments);
      link.ranks.push_back(rank->rank);
    }
  }
  std::vector<SlowLink::Link> links;
  links.reserve(by_pair.size());
  for (auto& [pair, link] : by_pair)
    if (link.segments >= kLeastSegments) links.push_back(std::move(link));
  std::ranges::sort(links, std::greater(), &SlowLink::Link::round_trip);
  return links;
}

}  // namespace

std::optional<Explanation> SlowLink::of_timing(const AnalyzedWorld& world) {
  constexpr float kMuchLonger = 4;
  std::vector<Link> links = is_bound_by_communication(world) ? links_of(world) : std::vector<Link>();
  if (links.size() < 2) return std::nullopt;
  SlowLink facts{.usual_round_trip = links[links.size() / 2].round_trip, .link_count = links.size()};
  // Each segment is late by one way, and no more can be lost than the time in calls.
  const float delays =
      static_cast<float>(links[0].segments) * (links[0].round_trip - facts.usual_round_trip) / 2;
  facts.lost_seconds = std::min(delays, seconds_communicating(world));
  std::erase_if(links,
                [&](const Link& one) { return one.round_trip < kMuchLonger * facts.usual_round_trip; });
  if (links.empty() || facts.lost_seconds < kLeastLostShare * timed_seconds(world)) return std::nullopt;
  Ranks culprits;
  for (const Link& link : links) append(culprits, link.ranks);
  facts.slow = std::move(links);
  return Explanation{std::move(facts), sorted(std::move(culprits)), Doubt::none, job::Blame::environment};
}

}  // namespace ranktape::diagnose
