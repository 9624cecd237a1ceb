#include "diagnose/joins/time_spent.h"

#include "diagnose/joins/contrasts.h"

namespace ranktape::diagnose {

std::vector<LineTime> time_by_line(const JoinedWorld& world, std::span<const job::Rank* const> ranks) {
  std::map<std::pair<uint64_t, tape::Call>, LineTime> lines;
  for (const job::Rank* rank : ranks) {
    for (const tape::SiteTime& site : world.details(*rank).time.sites) {
      LineTime& line = lines.try_emplace({world.line_key(*rank, site.site), site.call}, LineTime{rank, site})
                           .first->second;
      if (site.in_calls > line.longest.in_calls) std::tie(line.rank, line.longest) = std::pair(rank, site);
      const float seconds = site.in_calls / static_cast<float>(ranks.size());
      line.seconds += seconds;
      line.last_seen = std::max(line.last_seen, site.last_seen);
      if (site.peer >= 0 && !tape::is_collective(tape::role(site.call))) line.by_peer[site.peer] += seconds;
      if (site.in_calls > 0) line.ranks.push_back(rank->rank);
    }
  }
  std::vector<LineTime> all;
  for (auto& [key, line] : lines) {
    line.ranks = sorted(std::move(line.ranks));
    all.push_back(std::move(line));
  }
  std::ranges::stable_sort(all, std::greater(), &LineTime::seconds);
  return all;
}

float timed_seconds(const JoinedWorld& world) {
  if (world.ranks.empty() || !world.missing.empty()) return 0;
  std::optional<float> least_going_on;
  float longest = 0;
  for (const job::Rank& rank : world.ranks) {
    const float seconds = rank.timing.seconds;
    if (seconds <= 0) return 0;
    longest = std::max(longest, seconds);
    if (!has_reached_finalize(rank)) least_going_on = std::min(least_going_on.value_or(seconds), seconds);
  }
  return least_going_on.value_or(longest);
}

float seconds_communicating(const JoinedWorld& world) {
  float least = timed_seconds(world);
  for (const job::Rank& rank : world.ranks) {
    // A wait that still goes on may be a hang.
    const float waiting =
        rank.state() == job::State::waiting ? static_cast<float>(rank.quiet_ns()) / kSecond : 0;
    least = std::min(least, rank.timing.in_calls - waiting);
  }
  return std::max(least, 0.0F);
}

bool is_bound_by_communication(const JoinedWorld& world) {
  const float seconds = timed_seconds(world);
  return seconds >= kLeastSlowSeconds && seconds_communicating(world) >= kLeastLostShare * seconds;
}

std::optional<Repetition> find_repetition(const JoinedWorld& world) {
  constexpr size_t kMostRepeated = 3;
  constexpr float kLeastSeconds = 2;
  const float seconds = timed_seconds(world);
  if (seconds < kLeastSeconds) return std::nullopt;
  std::vector<LineTime> lines = time_by_line(world, sample_of(world, {}));
  std::ranges::stable_sort(lines, std::greater(), &LineTime::last_seen);
  // The lines that are still being seen, and how long ago any other was.
  for (size_t count = 1; count <= std::min(lines.size(), kMostRepeated); count++) {
    const float since = seconds - (count < lines.size() ? lines[count].last_seen : 0);
    if (since < std::max(kLeastSeconds, seconds / 20) || since < 4 * (seconds - lines[count - 1].last_seen))
      continue;
    lines.erase(lines.begin() + static_cast<ptrdiff_t>(count), lines.end());
    return Repetition{std::move(lines), since};
  }
  return std::nullopt;
}

}  // namespace ranktape::diagnose
