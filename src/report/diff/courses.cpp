// Compares what two runs did: their calls, and where their time went.
#include <fmt/format.h>

#include "diagnose/joins/contrasts.h"
#include "diagnose/joins/time_spent.h"
#include "job/model/events.h"
#include "report/diff/differences.h"
#include "report/wording/terms.h"

namespace ranktape::report {
namespace {

struct MadeCall {
  tape::Call call;
  job::Site site;
};

// The calls of the rank's first thread, without those whose number depends on timing. Nothing unless the
// history reaches back to the start.
std::optional<std::vector<MadeCall>> calls_of(const job::Job& job, const job::Rank& rank,
                                              bool only_collectives) {
  const job::History history = job::history_of(job, rank);
  if (history.overwritten != 0 || history.events.empty()) return std::nullopt;
  std::vector<MadeCall> calls;
  for (const job::Event& event : history.events) {
    const tape::Role role = tape::role(event.call);
    if (event.type == tape::EventType::call_begin && event.tid == rank.pid && !tape::is_poll(role) &&
        role != tape::Role::wait_any &&
        (!only_collectives || tape::is_collective(role) || role == tape::Role::finalize))
      calls.push_back({event.call, event.values[3]});
  }
  return calls;
}

std::string made_text(const job::Job& job, const job::Rank& rank, std::span<const MadeCall> rest) {
  return rest.empty() ? "no further call"
                      : call_text(rest[0].call, job::place_of_site(job, rank, rest[0].site));
}

std::map<std::string, float> seconds_by_line(const diagnose::JoinedWorld& world) {
  std::map<std::string, float> all{{"from MPI_Init to MPI_Finalize", diagnose::timed_seconds(world)}};
  for (const diagnose::LineTime& line : diagnose::time_by_line(world, diagnose::sample_of(world, {})))
    all[call_text(line.longest.call, job::place_of_site(world.job, *line.rank, line.longest.site))] +=
        line.seconds;
  return all;
}

}  // namespace

std::optional<Difference> parting_of_calls(const diagnose::JoinedWorld& a, const diagnose::JoinedWorld& b,
                                           bool is_same_build) {
  constexpr int32_t kMostCompared = 64;
  // A recording of format 1 has no call paths, and places a library's calls in that library.
  const bool compares_lines = is_same_build && a.job.manifest.version == b.job.manifest.version;
  std::optional<Difference> first;
  size_t earliest = SIZE_MAX;
  for (int32_t number = 0; number < std::min({a.size, b.size, kMostCompared}); number++) {
    const job::Rank* one = a.find(number);
    const job::Rank* other = b.find(number);
    if (one == nullptr || other == nullptr) continue;
    // With other neighbours a rank sends other messages.
    const auto ours = calls_of(a.job, *one, a.size != b.size);
    const auto theirs = calls_of(b.job, *other, a.size != b.size);
    if (!ours || !theirs) continue;
    std::map<std::pair<job::Site, job::Site>, bool> same_lines;
    const auto [here, there] =
        std::ranges::mismatch(*ours, *theirs, [&](const MadeCall& x, const MadeCall& y) {
          const auto [known, is_new] = same_lines.try_emplace({x.site, y.site}, true);
          if (is_new && compares_lines)
            known->second = at_text(job::place_of_site(a.job, *one, x.site)) ==
                            at_text(job::place_of_site(b.job, *other, y.site));
          return x.call == y.call && known->second;
        });
    const auto position = static_cast<size_t>(here - ours->begin());
    if ((here == ours->end() && there == theirs->end()) || position >= earliest) continue;
    earliest = position;
    first = {Difference::Topic::calls,
             fmt::format("{} {} of rank {}", a.size != b.size ? "collective" : "call", position + 1, number),
             made_text(a.job, *one, {here, ours->end()}), made_text(b.job, *other, {there, theirs->end()})};
  }
  return first;
}

std::vector<Difference> differences_of_time(const diagnose::JoinedWorld& a, const diagnose::JoinedWorld& b) {
  constexpr float kLeastChange = 2;
  constexpr size_t kMostChanges = 5;
  const float longer = std::max(diagnose::timed_seconds(a), diagnose::timed_seconds(b));
  if (a.ranks[0].timing.step == 0 || b.ranks[0].timing.step == 0) return {};
  std::map<std::string, float> ours = seconds_by_line(a);
  std::map<std::string, float> theirs = seconds_by_line(b);
  for (const auto& [line, seconds] : theirs) ours[line];
  std::multimap<float, Difference, std::greater<>> by_change;
  for (const auto& [line, seconds] : ours) {
    const float change = std::abs(seconds - theirs[line]);
    if (change >= std::max({kLeastChange, longer / 10, std::min(seconds, theirs[line]) / 2}))
      by_change.emplace(change, Difference{Difference::Topic::time, line, sampled_text(seconds),
                                           sampled_text(theirs[line])});
  }
  std::vector<Difference> all;
  for (auto& [change, difference] : by_change)
    if (all.size() < kMostChanges) all.push_back(std::move(difference));
  return all;
}

}  // namespace ranktape::report
