#include "check/verdict.h"

#include <fmt/format.h>

#include <set>

#include "base/quantities.h"

namespace ranktape::check {
namespace {

constexpr double kSlower = 3;
constexpr size_t kLeastToCompare = 3;
constexpr uint64_t kAmpleLocked = uint64_t{1} << 30;
constexpr uint64_t kAmpleShm = uint64_t{32} << 20;  // for each rank

// Merges the two ranks' results for each link. The lower rank has the measurements. If both saw a failure,
// the original error is kept, and not the other side's "peer is gone" or "did not connect".
std::vector<Link> links_of(std::span<const RankResult> results) {
  std::map<std::pair<int32_t, int32_t>, Link> pairs;
  for (const RankResult& result : results) {
    for (const Link& link : result.links) {
      const auto [entry, is_new] = pairs.try_emplace(std::minmax(link.from, link.to), link);
      if (is_new) continue;
      Link& kept = entry->second;
      std::vector<Path> paths = std::move(kept.paths);
      paths.insert(paths.end(), link.paths.begin(), link.paths.end());
      const bool is_echo =
          kept.reason.find("peer is gone") != std::string::npos || kept.reason.ends_with("did not connect");
      if (link.state == State::broken && (kept.state != State::broken || is_echo)) kept = link;
      kept.paths = std::move(paths);
    }
  }
  std::vector<Link> links;
  for (auto& [pair, link] : pairs) {
    std::tie(link.from, link.to) = pair;
    links.push_back(std::move(link));
  }
  return links;
}

double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// Skips the links of ranks that share processors, whose timings say nothing about the link.
void mark_slow(Verdict& verdict) {
  std::map<std::string, std::pair<std::vector<double>, std::vector<double>>> figures;
  for (const Link& link : verdict.links) {
    if (link.state != State::ok || link.latency_us == 0) continue;
    figures[link.transport].first.push_back(link.latency_us);
    figures[link.transport].second.push_back(link.megabytes_per_s);
  }
  for (const auto& [transport, all] : figures)
    verdict.typical[transport] = {all.first.size(), median_of(all.first), median_of(all.second)};
  const auto is_crowded = [&](int32_t rank) {
    const auto name = verdict.host_of.find(rank);
    return name == verdict.host_of.end() ||
           verdict.hosts[name->second].ranks.size() > verdict.hosts[name->second].readiness.processors;
  };
  for (Link& link : verdict.links) {
    if (link.state != State::ok || link.latency_us == 0 || is_crowded(link.from) || is_crowded(link.to))
      continue;
    const Typical& typical = verdict.typical[link.transport];
    // Cores that share a cache are several times nearer than those on two sockets.
    const double slower = link.transport == "shm" ? 3 * kSlower : kSlower;
    if (typical.links < kLeastToCompare || (link.latency_us < slower * typical.latency_us &&
                                            slower * link.megabytes_per_s > typical.megabytes_per_s))
      continue;
    link.state = State::slow;
    link.reason = fmt::format("{:.3g} us and {:.0f} MB/s", link.latency_us, link.megabytes_per_s);
  }
}

// A host is at fault if all its links to others are, while some link between other hosts is good.
void mark_hosts(Verdict& verdict) {
  std::map<std::string, std::set<State>> states;
  bool has_good_link = false;
  for (const Link& link : verdict.links) {
    const auto from = verdict.host_of.find(link.from);
    const auto to = verdict.host_of.find(link.to);
    if (from == verdict.host_of.end() || to == verdict.host_of.end() || from->second == to->second ||
        link.state == State::untested)
      continue;
    states[from->second].insert(link.state);
    states[to->second].insert(link.state);
    has_good_link = has_good_link || link.state == State::ok;
  }
  for (const auto& [name, found] : states)
    if (has_good_link && !found.contains(State::ok)) verdict.hosts[name].state = *found.rbegin();
}

std::vector<std::string> warnings_of(const Host& host) {
  const Readiness& found = host.readiness;
  std::vector<std::string> warnings;
  if (!found.ports.empty() && !found.verbs_trouble.empty())
    warnings.push_back("verbs cannot be used: " + found.verbs_trouble);
  if (!found.ports.empty() && found.locked_bytes < kAmpleLocked)
    warnings.emplace_back("locked memory is too small for RDMA; set `ulimit -l unlimited`");
  if (found.shm_free_bytes < kAmpleShm * host.ranks.size())
    warnings.emplace_back("/dev/shm has under 32 MiB free for each rank");
  if (host.ranks.size() > found.processors)
    warnings.push_back(fmt::format("its ranks share {}, so their speed is not compared",
                                   counted(found.processors, "processor")));
  return warnings;
}

}  // namespace

size_t Verdict::count(State state) const {
  return static_cast<size_t>(
      std::count_if(links.begin(), links.end(), [&](const Link& link) { return link.state == state; }));
}

Verdict judge(std::span<const RankResult> results, int32_t size) {
  Verdict verdict{size, links_of(results)};
  for (const RankResult& result : results) {
    verdict.hosts.try_emplace(result.readiness.host, Host{result.readiness})
        .first->second.ranks.push_back(result.rank);
    verdict.host_of[result.rank] = result.readiness.host;
  }
  for (int32_t rank = 0; rank < size; rank++)
    if (!verdict.host_of.contains(rank)) verdict.missing.push_back(rank);
  mark_slow(verdict);
  mark_hosts(verdict);
  verdict.interfaces = judge_interfaces(verdict.links);
  for (auto& [name, host] : verdict.hosts) host.warnings = warnings_of(host);
  return verdict;
}

}  // namespace ranktape::check
