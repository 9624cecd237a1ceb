#include "report/time_spent.h"

#include <fmt/format.h>

#include <set>

#include "diagnose/joins/contrasts.h"
#include "diagnose/joins/time_spent.h"
#include "report/wording/terms.h"

namespace ranktape::report {
namespace {

constexpr size_t kMostTimedLines = 4;
constexpr float kLeastShownShare = 0.02F;

std::optional<int32_t> main_peer(const diagnose::LineTime& line) {
  for (const auto& [peer, seconds] : line.by_peer)
    if (seconds > line.seconds * 2 / 3) return peer;
  return std::nullopt;
}

std::string repetition_text(const diagnose::JoinedWorld& world) {
  const std::optional<diagnose::Repetition> found = diagnose::find_repetition(world);
  if (!found) return "";
  std::vector<std::string> calls;
  for (const diagnose::LineTime& line : found->lines)
    calls.push_back(
        call_text(line.longest.call, job::place_of_site(world.job, *line.rank, line.longest.site)));
  const std::string last = calls.back();
  calls.pop_back();
  return fmt::format("For the last {} the ranks were seen only in and after {}{}{}.",
                     sampled_text(found->seconds), fmt::join(calls, ", "), calls.empty() ? "" : " and ",
                     last);
}

}  // namespace

// Open MPI's own shared memory has no endpoints, and is known by the component's segments.
std::vector<std::string> transports_of(const diagnose::JoinedWorld& world, bool counts_traffic) {
  constexpr uint64_t kMoreThanLauncher = 200;
  std::set<std::string> all;
  for (const job::Rank* rank : diagnose::sample_of(world, {})) {
    const job::RankDetails& details = world.details(*rank);
    for (const job::Endpoint& endpoint : details.endpoints)
      if (!endpoint.transports.empty() && world.peer(endpoint.peer) != rank)
        all.insert(fmt::format("{} ({})", tape::name(endpoint.life.layer), endpoint.transports));
    for (const job::Segment& segment : details.segments)
      if (segment.name.find("vader_segment") != std::string::npos ||
          segment.name.find("sm_segment") != std::string::npos)
        all.insert("Open MPI's shared memory");
    for (const tape::TcpTraffic& traffic : details.time.tcp)
      if (counts_traffic && traffic.segments >= kMoreThanLauncher)
        all.insert(traffic.is_local ? "TCP within a host" : "TCP between hosts");
  }
  return {all.begin(), all.end()};
}

std::optional<TimeSpent> time_spent_by(const diagnose::JoinedWorld& world) {
  TimeSpent time{.world = world.index, .seconds = diagnose::timed_seconds(world), .least = {1, 0}};
  if (time.seconds < 1) return std::nullopt;
  for (const job::Rank& rank : world.ranks) {
    const std::pair share(rank.timing.share_in_calls(), rank.rank);
    time.share_in_calls += share.first / static_cast<float>(world.ranks.size());
    time.least = std::min(time.least, share);
    time.most = std::max(time.most, share);
  }
  const std::vector<const job::Rank*> ranks = diagnose::sample_of(world, {});
  for (const diagnose::LineTime& line : diagnose::time_by_line(world, ranks))
    if (line.seconds >= kLeastShownShare * time.seconds && time.lines.size() < kMostTimedLines)
      time.lines.push_back({line.longest.call, job::place_of_site(world.job, *line.rank, line.longest.site),
                            std::min(line.seconds / time.seconds, 1.0F), line.ranks, main_peer(line)});
  time.transports = transports_of(world, true);
  time.repetition = repetition_text(world);
  return time;
}

std::vector<std::string> time_lines(const TimeSpent& time) {
  std::vector<std::string> lines{fmt::format("{} of {} in MPI calls, from {} on rank {} to {} on rank {}",
                                             percent_text(time.share_in_calls), sampled_text(time.seconds),
                                             percent_text(time.least.first), time.least.second,
                                             percent_text(time.most.first), time.most.second)};
  for (const TimeSpent::Line& line : time.lines)
    lines.push_back(fmt::format("{} in {}, on {}{}", percent_text(line.share),
                                call_text(line.call, line.place), ranks_text(line.ranks),
                                line.peer ? fmt::format(", mostly for rank {}", *line.peer) : ""));
  if (!time.transports.empty())
    lines.push_back(fmt::format("transports: {}", fmt::join(time.transports, ", ")));
  return lines;
}

}  // namespace ranktape::report
