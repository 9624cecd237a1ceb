// slow-rank: among ranks that do the same steps, a few take longer over them, and the others wait. However
// that wait is passed on through neighbours, the rank at its origin is the one that waits least.
#include <cmath>
#include <set>

#include "diagnose/explanation.h"
#include "diagnose/joins/contrasts.h"

namespace ranktape::diagnose {
namespace {

// Of the job's first `seconds`. Hosts write at different times, so some ranks have been timed for longer.
float seconds_outside(const job::Rank& rank, float seconds) {
  return rank.timing.outside() * std::min(seconds / rank.timing.seconds, 1.0F);
}

const job::Rank& typical_rank(const AnalyzedWorld& world, float seconds) {
  std::vector<const job::Rank*> ranks;
  for (const job::Rank& rank : world.ranks) ranks.push_back(&rank);
  const auto middle = ranks.begin() + (std::ssize(ranks) - 1) / 2;
  std::ranges::nth_element(ranks, middle, {},
                           [&](const job::Rank* one) { return seconds_outside(*one, seconds); });
  return **middle;
}

// One long absence, such as for reading the input, makes no slow rank. Nor does polling in vain.
float lateness(const job::Rank& rank, const job::Rank& typical, float seconds) {
  const float polling =
      rank.state() == job::State::polling ? static_cast<float>(rank.quiet_ns()) / kSecond : 0;
  const float once = std::max(rank.timing.longest_absence - typical.timing.longest_absence, polling);
  return seconds_outside(rank, seconds) - seconds_outside(typical, seconds) - once;
}

// The times come from random looks, so among thousands of level ranks one seems this late by chance.
float lateness_by_chance(const AnalyzedWorld& world, const job::Rank& typical, float seconds) {
  constexpr float kQuartileInDeviations = 0.675F;
  constexpr float kFewestLooksASecond = 4;
  constexpr float kMarginInDeviations = 1.5F;
  std::vector<float> all;
  for (const job::Rank& rank : world.ranks) all.push_back(seconds_outside(rank, seconds));
  const auto quartile = all.begin() + std::ssize(all) / 4;
  std::ranges::nth_element(all, quartile);
  // A wider spread than so few looks can cause is real.
  const float deviation = std::min((seconds_outside(typical, seconds) - *quartile) / kQuartileInDeviations,
                                   std::sqrt(seconds / kFewestLooksASecond) / 2);
  return deviation * (std::sqrt(2 * std::log(static_cast<float>(all.size()))) + kMarginInDeviations);
}

std::set<uint64_t> sending_lines(const AnalyzedWorld& world, const job::Rank& rank) {
  std::set<job::Site> sites;
  for (const job::Channel& channel : rank.channels)
    if (channel.sent != 0) sites.insert(channel.last_send_site);
  for (const job::RmaChannel& channel : rank.rma_channels) sites.insert(channel.last_site);
  std::set<uint64_t> lines;
  for (const job::Site site : sites) lines.insert(world.line_key(rank, site));
  return lines;
}

bool calls_collective(const AnalyzedWorld& world, const job::Rank& rank, tape::Call call, uint64_t line) {
  return std::ranges::any_of(world.details(rank).collective_counts, [&](const job::CollectiveCount& one) {
    return one.first.call == call && world.line_key(rank, one.first.site) == line;
  });
}

// Whether `rank` makes the call in which others wait.
bool takes_step(const AnalyzedWorld& world, const job::Rank& rank, const LineTime& wait) {
  const job::Rank& waiter = *wait.rank;
  const tape::Call call = wait.longest.call;
  const uint64_t line = world.line_key(waiter, wait.longest.site);
  if (tape::is_collective(tape::role(call))) {
    constexpr float kLeastWork = 0.02F;
    const bool only_collects =
        wait.longest.peer >= 0 && waiter.timing.outside() < kLeastWork * waiter.timing.seconds;
    return !only_collects && calls_collective(world, rank, call, line);
  }
  // One line may complete a producer's sends and a consumer's receives, so the request's origin counts.
  if (tape::is_on_requests(tape::role(call)))
    return std::ranges::any_of(world.details(waiter).collective_counts, [&](const job::CollectiveCount& one) {
      return (tape::returns_request(one.first.call) || tape::is_persistent(one.first.call)) &&
             calls_collective(world, rank, one.first.call, world.line_key(waiter, one.first.site));
    });
  return std::ranges::any_of(world.details(rank).time.sites, [&](const tape::SiteTime& one) {
    return one.call == call && world.line_key(rank, one.site) == line;
  });
}

// Any one of them will do: ranks at an edge, or even and odd ones, may send from lines of their own.
bool sends_like(const AnalyzedWorld& world, const job::Rank& rank, std::span<const job::Rank* const> others) {
  const std::set<uint64_t> own = sending_lines(world, rank);
  return std::ranges::any_of(others, [&](const job::Rank* other) {
    return std::ranges::any_of(sending_lines(world, *other),
                               [&](uint64_t line) { return own.contains(line); });
  });
}

// A manager and its workers do not: they call from different lines, or one only collects.
bool has_same_role(const AnalyzedWorld& world, const job::Rank& rank,
                   std::span<const job::Rank* const> waiters, std::span<const LineTime> waits) {
  constexpr float kMajorWait = 0.25F;  // of the longest
  const auto minor = std::ranges::find_if(
      waits, [&](const LineTime& one) { return one.seconds < kMajorWait * waits[0].seconds; });
  if (std::any_of(waits.begin(), minor, [&](const LineTime& one) { return takes_step(world, rank, one); }))
    return true;
  return !tape::is_collective(tape::role(waits[0].longest.call)) && sends_like(world, rank, waiters);
}

// The start of the stretch of its series, up to the end, in which it was most clearly late.
float slow_since(const tape::Timing& own, const tape::Timing& typical) {
  if (own.step != typical.step || own.step <= 0) return 0;
  const float usual = 100 * (typical.share_in_calls() - own.share_in_calls()) / 2;
  const auto entries = static_cast<size_t>(
      std::clamp<float>(own.seconds / own.step, 0, static_cast<float>(own.series.size())));
  float sum = 0;
  std::pair<float, size_t> best{0, 0};
  for (size_t i = entries; i-- > 0;) {
    sum += static_cast<float>(typical.series[i] - own.series[i]) - usual;
    if (sum >= best.first) best = {sum, i};
  }
  return best.second > 1 ? static_cast<float>(best.second) * own.step : 0;
}

// Whatever has added most to its time outside MPI. What the typical rank does as well explains nothing.
SlowRank::Reason reason_of(const AnalyzedWorld& world, const job::Rank& rank, const job::Rank& typical) {
  using Reason = SlowRank::Reason;
  constexpr float kMuchThrottling = 0.2F;
  constexpr float kManyFaults = 50;
  const tape::TimeDetails& own = world.details(rank).time;
  const tape::TimeDetails& usual = world.details(typical).time;
  if (own.throttled_share >= usual.throttled_share + kMuchThrottling) return Reason::throttled;
  const auto added = [&](float own_share, float usual_share) {
    return own_share * rank.timing.outside() - usual_share * typical.timing.outside();
  };
  const float runnable =
      added(1 - own.asleep_share - own.disk_share, 1 - usual.asleep_share - usual.disk_share);
  const float queued =
      rank.timing.runnable_threads > 0 ? rank.timing.queued_threads / rank.timing.runnable_threads : 0;
  const std::pair<float, Reason> reasons[] = {
      {runnable * (1 - queued), Reason::computing},
      {added(own.asleep_share, usual.asleep_share), Reason::sleeping},
      {added(own.disk_share, usual.disk_share),
       own.major_faults >= kManyFaults ? Reason::swapping : Reason::input_output},
      {(own.queued_share - usual.queued_share) * rank.timing.seconds, Reason::preempted}};
  return std::ranges::max(reasons).second;
}

bool are_all_of_its_host(const AnalyzedWorld& world, const job::Rank& slowest, const Ranks& slow) {
  size_t there = 0;
  for (const job::Rank& rank : world.ranks) {
    if (rank.shares_host_with(slowest) != std::ranges::binary_search(slow, rank.rank)) return false;
    there += rank.shares_host_with(slowest);
  }
  return there > 1;
}

}  // namespace

std::optional<Explanation> SlowRank::of_timing(const AnalyzedWorld& world) {
  const float seconds = timed_seconds(world);
  const job::Rank& typical = typical_rank(world, seconds);
  const job::Rank& slowest = *std::ranges::max_element(
      world.ranks, {}, [&](const job::Rank& one) { return lateness(one, typical, seconds); });
  const float lost = lateness(slowest, typical, seconds);
  if (lost < std::max(kLeastLostShare * seconds, lateness_by_chance(world, typical, seconds)))
    return std::nullopt;
  Ranks slow;
  Ranks waiting;
  for (const job::Rank& rank : world.ranks)
    (lateness(rank, typical, seconds) >= 0.75F * lost ? slow : waiting).push_back(rank.rank);

  std::vector<const job::Rank*> waiters = sample_of(world, {});
  std::erase_if(waiters, [&](const job::Rank* one) { return lateness(*one, typical, seconds) > lost / 2; });
  const std::vector<LineTime> lines = time_by_line(world, waiters);
  if (lines.empty() || !has_same_role(world, slowest, waiters, lines)) return std::nullopt;
  const SlowRank facts{&slowest,
                       &typical,
                       lines[0],
                       lost,
                       slow_since(slowest.timing, typical.timing),
                       reason_of(world, slowest, typical),
                       are_all_of_its_host(world, slowest, slow)};
  const bool is_of_host =
      facts.is_whole_host || facts.reason == Reason::throttled || facts.reason == Reason::preempted;
  return Explanation{.facts = facts,
                     .culprits = std::move(slow),
                     .doubt = Doubt::none,
                     .blame = is_of_host ? job::Blame::environment : job::Blame::unknown,
                     .victims = std::move(waiting)};
}

}  // namespace ranktape::diagnose
