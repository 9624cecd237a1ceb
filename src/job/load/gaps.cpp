#include "job/load/gaps.h"

#include <fmt/format.h>

#include "base/rank_lists.h"
#include "job/load/folded_tags.h"

namespace ranktape::job {
namespace {

constexpr uint64_t kStaleAfter = 1500 * kMillisecond;
constexpr uint64_t kOldAfter = 3 * kSecond;

// Ranks were seen at different times. A proof needs one moment at which all were as they were seen.
void mark_ages(World& world) {
  uint64_t newest = 0;
  uint64_t period = UINT64_MAX;
  for (const Rank& rank : world.ranks) {
    newest = std::max(newest, rank.seen);
    period = std::min(period, rank.host->period_ns);
  }
  uint64_t oldest = newest;
  for (Rank& rank : world.ranks) {
    const uint64_t age = rank.end.is_dead ? 0 : newest - rank.seen;
    rank.is_stale = age > std::max(kStaleAfter, 3 * period);
    rank.is_old = age > kOldAfter + 2 * rank.host->period_ns;
    if (!rank.is_stale) oldest = std::min(oldest, newest - age);
  }
  for (Rank& rank : world.ranks)
    if (!rank.end.is_dead && rank.seen - oldest > std::max(rank.quiet_ns(), kStaleAfter))
      rank.is_stale = true;
}

// What keeps a wait of this rank, or for it, from being proven.
std::vector<std::string_view> doubts_about(const Rank& rank) {
  constexpr auto kLosses = std::to_array<std::pair<tape::Loss, std::string_view>>({
      {tape::Loss::bound_past,
       "a library can call MPI past the recorder, as one does that was loaded with RTLD_DEEPBIND, or that "
       "came after the start and uses functions of MPI 4 or OpenSHMEM"},
      {tape::Loss::looked_up, "the program got an MPI function from dlsym that the recorder could not wrap"},
      {tape::Loss::unchecked, "the recorder did not answer whether a library can call MPI past it"},
      {tape::Loss::fault_tolerance,
       "MPI's fault tolerance is switched on, which can end any wait with an error and is not recorded"},
  });
  std::vector<std::string_view> doubts;
  if (rank.end.kind == EndKind::completed) return doubts;
  for (const auto& [loss, doubt] : kLosses)
    if (rank.has_lost(loss)) doubts.push_back(doubt);
  if (rank.may_be_misplaced)
    doubts.emplace_back(
        "the launcher's variables are those of another job that ran at the same time, so their ranks may be "
        "mixed up");
  if (rank.is_thread_multiple && std::ranges::any_of(rank.threads, &Thread::may_await_signal))
    doubts.emplace_back(
        "a signal handler of the program could wake a sleeping thread, which may then call MPI");
  return doubts;
}

std::string of_world(const Job& job, const World& world) {
  return job.worlds.size() > 1 ? fmt::format(" of world {}", world.index) : "";
}

}  // namespace

void note_gaps(Job& job, World& world) {
  constexpr auto kTables =
      std::to_array<std::string_view>({"threads", "requests", "message counts", "communicators", "groups",
                                       "locks", "libraries", "transport objects"});
  std::map<std::string, std::vector<int32_t>> gaps;
  mark_ages(world);
  if (std::vector<int32_t> in_doubt = unfold_tags(world); !in_doubt.empty())
    gaps
        ["more messages are under way than the tapes have tags for, so it is not known whether one matches a "
         "pending receive; a larger --tape-size makes room"] = std::move(in_doubt);
  for (const Rank& rank : world.ranks) {
    for (size_t loss = 0; loss < kTables.size(); loss++)
      if (rank.losses[loss])
        gaps[fmt::format("the table of {} overflowed; a larger --tape-size makes room", kTables[loss])]
            .push_back(rank.rank);
    if (rank.has_lost(tape::Loss::calls))
      gaps["an MPI call was left by an exception or a jump, so its effect is not known"].push_back(rank.rank);
    for (const std::string_view doubt : doubts_about(rank))
      gaps[fmt::format("{}, so a hang that depends on this is at most likely", doubt)].push_back(rank.rank);
    if (rank.library == tape::Library::unknown)
      gaps["the MPI library is not a known one, so calls were recorded without their arguments"].push_back(
          rank.rank);
    if (rank.has_lost(tape::Loss::incidents))
      gaps["the table of failed calls and log lines overflowed, so later ones are missing"].push_back(
          rank.rank);
    if (rank.has_lost(tape::Loss::ucx_internals))
      gaps[rank.ucx.name() +
           (rank.ucx.major != 0 ? " is not a release that ranktape knows"
                                : " does not tell its release without libucp") +
           ", so its log, its error callbacks and UCT's flushes were not recorded"]
          .push_back(rank.rank);
    if ((rank.fabric_gaps & tape::kUnknownRelease) != 0)
      gaps[fmt::format("libfabric {}.{} is not a release that ranktape knows, so its calls were not recorded",
                       rank.fabric_release >> 16, rank.fabric_release & 0xffff)]
          .push_back(rank.rank);
    if ((rank.fabric_gaps & ~tape::kUnknownRelease) != 0)
      gaps
          ["a provider of libfabric is not one that ranktape knows, so some or all of its calls were not "
           "recorded"]
              .push_back(rank.rank);
    if (!rank.stack_trouble.empty()) gaps[rank.stack_trouble].push_back(rank.rank);
    if (!rank.python_trouble.empty()) gaps[rank.python_trouble].push_back(rank.rank);
    if (rank.has_lost(tape::Loss::direct_verbs))
      gaps["mlx5 was driven directly, past libibverbs, so those posts and completions were not recorded"]
          .push_back(rank.rank);
    if (rank.is_lost)
      gaps[fmt::format("the watcher on {} fell silent, so this is the last state that it saved",
                       rank.host->name)]
          .push_back(rank.rank);
  }
  for (const auto& [gap, ranks] : gaps)
    job.notes.push_back(fmt::format("On {}{}, {}.", ranks_text(ranks), of_world(job, world), gap));
}

void note_missing_ranks(Job& job, const World& world, bool has_trouble) {
  const std::vector<int32_t> missing = world.missing();
  if (missing.empty()) return;
  const bool began_elsewhere = !job.manifest.library.empty() && !job.damaged &&
                               std::any_of(world.ranks.begin(), world.ranks.end(), [](const Rank& rank) {
                                 return rank.phase >= tape::Phase::running;
                               });
  job.notes.push_back(fmt::format(
      "The recording lacks {}{}, out of {}.{}", ranks_text(missing), of_world(job, world), world.size,
      began_elsewhere && !has_trouble
          ? " If they ran on a host that does not share this directory, `ranktape collect` fetches them."
          : ""));
}

}  // namespace ranktape::job
