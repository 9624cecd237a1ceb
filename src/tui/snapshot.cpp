#include "tui/snapshot.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/quantities.h"
#include "report/wording/terms.h"

namespace ranktape::tui {
namespace {

constexpr uint64_t kFirstLook = 2 * kSecond;

job::Job& looked_at_early(job::Job& job) {
  if (job.live) job.manifest.hang_after_ns = std::min(job.manifest.hang_after_ns, kFirstLook);
  return job;
}

// Collectives and one-sided operations count as messages.
uint64_t messages_of(const job::Rank& rank) {
  uint64_t count = 0;
  for (const job::Channel& channel : rank.channels)
    count += channel.tag != tape::kOtherTags ? channel.sent : 0;
  for (const job::TagTotal& total : rank.tag_totals) count += total.sent;
  for (const job::Comm& comm : rank.comms) count += comm.collectives_entered;
  for (const job::RmaChannel& channel : rank.rma_channels) count += channel.started;
  return count;
}

double rate_of(const Row& row, const Row* before) {
  if (row.time_ns >= kSecond || row.rank->end.is_dead) return 0;
  const uint64_t seen = row.rank->seen;
  if (before != nullptr && before->rank->seen >= seen) return before->rate;
  const uint64_t since = before != nullptr ? before->rank->seen : row.rank->started;
  const uint64_t count = row.messages - std::min(row.messages, before != nullptr ? before->messages : 0);
  return seen > since ? static_cast<double>(count) * kSecond / static_cast<double>(seen - since) : 0;
}

std::string doing_text(const job::Job& job, const job::Rank& rank, job::State state) {
  const job::Thread* thread = rank.main_thread();
  if (state == job::State::finished) return "";
  if (thread == nullptr)
    return rank.unrecorded ? rank.unrecorded->call : rank.is_without_calls() ? "" : "before its first call";
  // One look cannot tell a rank that mostly works from one that mostly waits, but its recent time can.
  const bool mostly_waits = rank.timing.seconds == 0 || rank.timing.recent_share >= 0.5F;
  const bool is_inside = state == job::State::running ? mostly_waits : !rank.current_call().empty();
  std::optional<job::Place> place =
      is_inside ? job::place_of_site(job, rank, thread->call.site) : std::nullopt;
  if (const tape::RawStack* stack = job.main_stack(rank);
      stack != nullptr && (!place || !place->is_own_line())) {
    const std::vector<stacks::Frame> frames = job.frames(rank, *stack);
    if (job::own_frame(frames) != nullptr) place = job::place_of_call(rank, frames);
  }
  if (is_inside) return report::call_text(thread->call.call, place);
  if (place)
    return fmt::format("in {}{}", ranktape::short_name(place->function),
                       place->line != 0 ? report::line_text(*place) : "");
  return "after " + report::call_text(thread->call.call, job::place_of_site(job, rank, thread->call.site));
}

}  // namespace

Snapshot::Snapshot(job::Job recorded, const Snapshot* before)
    : job(std::move(recorded)),
      hang_after_ns(job.manifest.hang_after_ns),
      diagnosis(report::diagnosis_of(looked_at_early(job), report::Extra::awaited)),
      peers(job) {
  std::set<RankId> culprits;
  for (const job::Finding& finding : diagnosis.findings)
    for (const int32_t rank : finding.culprits)
      if (finding.is_error() || finding.is_slowness) culprits.insert({finding.world, rank});
  std::set<std::string_view> names;
  std::map<std::pair<uint64_t, std::string_view>, std::string> calls;
  std::map<std::tuple<int32_t, bool, std::string_view, std::string>, size_t> alike;
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      Row& row = rows.emplace_back(Row{&rank, name(rank.state())});
      std::string& call = calls[{rank.fingerprints.place, row.state}];
      if (call.empty() || rank.fingerprints.place == 0) call = doing_text(job, rank, rank.state());
      row.call = call;
      row.time_ns = std::max(rank.quiet_ns(), rank.stopped_ns);
      row.awaited = diagnosis.awaited[static_cast<size_t>(world.index)][static_cast<size_t>(rank.rank)];
      row.messages = messages_of(rank);
      row.rate = rate_of(row, before != nullptr ? before->find(row.id()) : nullptr);
      row.is_culprit = culprits.contains(row.id());
      row.likeness =
          alike.try_emplace({world.index, row.is_culprit, row.state, row.call}, alike.size()).first->second;
      names.insert(rank.host->name);
      age_ns = std::max(age_ns, report::since_start(job, rank.seen));
    }
  }
  hosts = names.size();
}

const Row* Snapshot::find(RankId id) const {
  const auto found = std::lower_bound(rows.begin(), rows.end(), id,
                                      [](const Row& row, RankId wanted) { return row.id() < wanted; });
  return found != rows.end() && found->id() == id ? &*found : nullptr;
}

std::string Snapshot::label(RankId id) const {
  return job.worlds.size() > 1 ? fmt::format("{}:{}", id.first, id.second) : std::to_string(id.second);
}

bool Snapshot::is_early(const job::Finding& finding) const {
  const auto is_overdue = [&](int32_t rank) {
    const Row* row = find({finding.world, rank});
    return row != nullptr && row->time_ns >= hang_after_ns;
  };
  return job.live && finding.outcome == job::Outcome::hang && !finding.proven &&
         std::none_of(finding.victims.begin(), finding.victims.end(), is_overdue) &&
         std::none_of(finding.culprits.begin(), finding.culprits.end(), is_overdue);
}

}  // namespace ranktape::tui
