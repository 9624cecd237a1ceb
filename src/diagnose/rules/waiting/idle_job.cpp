// rank-outside and stall, in a job with no recorded calls: no rank does any work, and only the stacks tell
// who waits for whom.
#include "base/quantities.h"
#include "diagnose/explanation.h"
#include "job/model/places.h"
#include "tape/terms/system_calls.h"

namespace ranktape::diagnose {
namespace {

bool is_of_collective_library(const stacks::Frame& frame) {
  for (const std::string_view library : {"libnccl", "librccl", "libgloo", "libccl.", "libucc."})
    if (file_name(frame.module).starts_with(library)) return true;
  for (const std::string_view space : {"c10d::", "gloo::", "horovod::"})
    if (frame.function.starts_with(space)) return true;
  return false;
}

// By the name that the program has called. Empty unless the thread sleeps in such a library.
std::string collective_in(std::span<const stacks::Frame> frames) {
  const stacks::Frame* own = job::own_frame(frames);
  const stacks::Frame* called = nullptr;
  for (const stacks::Frame& frame : frames) {
    if (called != nullptr && &frame == own) break;
    // PyTorch puts a decorator around each.
    const bool is_of_torch = called != nullptr && frame.is_python && frame.function != "wrapper" &&
                             frame.file.find("/torch/distributed/") != std::string::npos;
    if (is_of_torch || (!frame.is_python && is_of_collective_library(frame))) called = &frame;
  }
  return called == nullptr          ? ""
         : called->function.empty() ? std::string(file_name(called->module))
                                    : short_name(called->function);
}

// What the stop of the job did to a rank is not its own end.
bool has_ended(const job::Rank& rank) { return rank.end.kind != job::EndKind::none && !rank.end.after_stop; }

// One long sleep ends by itself, unlike a loop of short ones.
bool is_in_timed_sleep(const job::Rank& rank) {
  const job::Thread* thread = rank.thread(rank.pid);
  return thread != nullptr &&
         2 * thread->asleep_ns >= rank.quiet_ns() - std::min(rank.quiet_ns(), 2 * job::kSettled) &&
         (thread->system_call == tape::system_call::kNanosleep ||
          thread->system_call == tape::system_call::kClockNanosleep);
}

// Zero unless the whole job is known to be idle.
uint64_t idle_ns_of(const AnalyzedWorld& world) {
  const auto has_failed = [](const job::Rank& rank) { return has_ended(rank) && rank.end.is_untimely(); };
  const auto waits_for_nobody = [](const job::Rank& rank) {
    return has_ended(rank) || is_in_timed_sleep(rank);
  };
  if (!world.is_without_calls || !world.missing.empty() ||
      std::ranges::all_of(world.ranks, waits_for_nobody) || std::ranges::any_of(world.ranks, has_failed))
    return 0;
  uint64_t least = UINT64_MAX;
  for (const job::World& any : world.job.worlds)
    for (const job::Rank& rank : any.ranks)
      if (!has_ended(rank)) least = std::min(least, rank.is_old ? 0 : rank.quiet_ns());
  return least;
}

std::optional<IdleJob> idle_job_of(const AnalyzedWorld& world) {
  IdleJob facts{{}, idle_ns_of(world)};
  if (facts.idle_ns < std::max(world.job.manifest.hang_after_ns, job::kSettled)) return std::nullopt;
  using Place = std::pair<std::string, uint64_t>;  // the collective, and the line
  const auto place_of = [&](const job::Rank& rank) -> Place {
    if (has_ended(rank) || rank.is_stopped()) return {"", rank.is_stopped() ? 1 : 2};
    const tape::RawStack* stack = rank.has_current_stacks ? world.details(rank).stack_of(rank.pid) : nullptr;
    if (stack == nullptr) return {};
    return {collective_in(world.job.frames(rank, *stack)), world.line_key(rank, 0, rank.pid)};
  };
  std::map<uint64_t, Place> known;  // by fingerprint
  std::map<Place, Ranks> by_place;
  for (const job::Rank& rank : world.ranks) {
    const bool is_common = rank.fingerprints.place != 0 && !has_ended(rank) && !rank.is_stopped();
    if (is_common && !known.contains(rank.fingerprints.place))
      known[rank.fingerprints.place] = place_of(rank);
    by_place[is_common ? known[rank.fingerprints.place] : place_of(rank)].push_back(rank.rank);
  }
  // Of a rank without a stack nothing is known, so nobody stands out.
  if (by_place.contains({})) by_place.clear();
  for (auto& [place, ranks] : by_place) facts.groups.push_back({std::move(ranks), place.first});
  std::ranges::stable_sort(facts.groups, {}, [](const IdleJob::Group& group) {
    return std::pair(!group.collective.empty(), group.ranks.size());
  });
  return facts;
}

Explanation explained(const AnalyzedWorld& world, Facts facts, Ranks culprits) {
  Explanation found{.facts = std::move(facts), .culprits = sorted(std::move(culprits))};
  found.doubt = found.culprits.empty() ? Doubt::unexplained : Doubt::circumstantial;
  for (const job::Rank& rank : world.ranks)
    if (!has_ended(rank)) found.victims.push_back(rank.rank);
  return found;
}

}  // namespace

std::optional<Explanation> AwaitedIdler::of_world(const AnalyzedWorld& world) {
  std::optional<IdleJob> idle = idle_job_of(world);
  if (!idle || idle->groups.empty() || !idle->groups[0].collective.empty() ||
      idle->groups.back().collective.empty())
    return std::nullopt;
  Ranks culprits;
  for (const IdleJob::Group& group : idle->groups)
    if (group.collective.empty()) append(culprits, group.ranks);
  return explained(world, AwaitedIdler{std::move(*idle)}, std::move(culprits));
}

std::optional<Explanation> IdleJob::of_world(const AnalyzedWorld& world) {
  std::optional<IdleJob> idle = idle_job_of(world);
  if (!idle) return std::nullopt;
  Ranks culprits;
  // Against a clear majority at one place, the others are the odd ones. Ranks that have finished are not.
  if (!idle->groups.empty() && 2 * idle->groups.back().ranks.size() > world.ranks.size())
    for (const IdleJob::Group& group : std::span(idle->groups).first(idle->groups.size() - 1))
      if (!has_ended(*world.find(group.ranks[0]))) append(culprits, group.ranks);
  return explained(world, std::move(*idle), std::move(culprits));
}

}  // namespace ranktape::diagnose
