// Waits for ranks that are not waiting themselves, and waits that nothing explains.
#include <algorithm>

#include "diagnose/findings.h"
#include "job/activity.h"

namespace ranktape::diagnose {
namespace {

using job::kIdleShare;

Finding waiting_for(job::Kind kind, const Scene& scene, const std::vector<int32_t>& ranks,
                    const Reason& waiter) {
  Finding finding{.kind = kind, .culprits = ranks, .evidence = {reason_text(scene, waiter)}};
  finding.summary = fmt::format("Rank {} {}", waiter.rank().rank, waited_text(scene, *waiter.wait));
  const auto awaited = std::find_if(ranks.begin(), ranks.end(),
                                    [&](int32_t rank) { return contains(waiter.need->blamed, rank); });
  if (awaited != ranks.end()) {
    finding.summary += fmt::format(" for rank {}, which {}", *awaited, doing_text(scene, *awaited));
    add_place_of_rank(finding, scene, *awaited);
  }
  finding.summary += '.';
  if (ranks.size() > 1) finding.summary += fmt::format(" In all, {} are awaited.", ranks_text(ranks));
  for (const int32_t rank : std::span(ranks).first(std::min(ranks.size(), kMostLines))) {
    if (rank == (awaited != ranks.end() ? *awaited : -1)) continue;
    finding.evidence.push_back(fmt::format("rank {} {}", rank, doing_text(scene, rank)));
    if (finding.where.size() < 3) add_place_of_rank(finding, scene, rank);
  }
  add_places(finding, scene, waiter);
  return finding;
}

double processor_share(const job::Rank& rank) {
  double share = 0;
  for (const tape::ThreadView& thread : rank.view.threads)
    if (!rank.is_runtime_thread(static_cast<uint64_t>(thread.tid))) share += thread.processor_share;
  return share;
}

// The members that no longer remember what they called in place of a collective.
std::vector<int32_t> far_ahead(const Scene& scene, const tape::Operation& operation) {
  std::vector<int32_t> ranks;
  if (operation.action != tape::Action::collective) return ranks;
  for (const job::Rank& rank : scene.world.ranks)
    if (const tape::Comm* comm = rank.comm(operation.comm);
        comm != nullptr && comm->entered >= operation.order + comm->history.size())
      ranks.push_back(rank.rank);
  return ranks;
}

void explain_slowness(Finding& finding, const Scene& scene, const tape::Operation& operation) {
  if (tape::role(operation.call) == tape::Role::init) {
    finding.summary += " The ranks have all begun it, so it is slow, or stuck below MPI.";
    finding.advice =
        "If a start of this size can take so long, raise --hang-after. Otherwise run `ranktape check`.";
  } else if (const std::vector<int32_t> ahead = far_ahead(scene, operation); !ahead.empty()) {
    finding.summary += fmt::format(" That collective is too long ago on {} for the calls to be compared.",
                                   ranks_text(ahead));
    finding.advice = "Check that all members give it the same root, counts and datatypes.";
  } else {
    finding.summary += " The operation is matched, so it is slow, or stuck below MPI.";
    finding.advice =
        "If this much data or I/O can take so long, raise --hang-after. Otherwise try another transport.";
  }
}

}  // namespace

Finding rank_outside(const Scene& scene, const std::vector<int32_t>& ranks, const Reason& waiter) {
  Finding finding = waiting_for(job::Kind::rank_outside, scene, ranks, waiter);
  const job::Rank& rank = *scene.world.find(
      finding.where.empty() || !contains(make_set(ranks), finding.where[0].rank) ? ranks[0]
                                                                                 : finding.where[0].rank);
  const double share = processor_share(rank);
  std::string line =
      fmt::format("rank {} (pid {} on {}) {}", rank.rank, rank.view.pid, rank.host.name,
                  share < kIdleShare ? "is not using the processor"
                                     : fmt::format("is using {:.0f}% of a processor", share * 100));
  if (const tape::Thread* thread = rank.main_thread(); thread != nullptr)
    line += fmt::format(", and left {}{} {} ago", call_name(thread->call.call),
                        job::at_text(job::place_of_site(scene.job, rank, thread->call.site)),
                        duration_text(job::quiet_ns(rank)));
  finding.evidence.push_back(line);
  add_thread_evidence(finding, scene, rank);
  finding.advice =
      share < kIdleShare
          ? fmt::format("Find what rank {} is waiting for at that line: input, a file, a child or a lock.",
                        rank.rank)
          : fmt::format(
                "Check whether rank {} is in a loop that never ends. If it is only slow, raise --hang-after.",
                rank.rank);
  return finding;
}

Finding rank_stopped(const Scene& scene, const std::vector<int32_t>& ranks, const Reason& waiter) {
  Finding finding = waiting_for(job::Kind::rank_stopped, scene, ranks, waiter);
  const job::Rank& rank = *scene.world.find(ranks[0]);
  const bool is_traced = std::any_of(rank.view.threads.begin(), rank.view.threads.end(),
                                     [](const tape::ThreadView& thread) { return thread.state == "t"; });
  finding.evidence.push_back(fmt::format("rank {} (pid {} on {}) has been stopped for {}, by {}", rank.rank,
                                         rank.view.pid, rank.host.name, duration_text(rank.view.stopped_ns),
                                         is_traced ? "a debugger" : "SIGSTOP or a signal like it"));
  finding.advice = is_traced ? "Let the debugger continue or detach."
                             : fmt::format("Resume it with `kill -CONT {}` on {}, and find what stopped it.",
                                           rank.view.pid, rank.host.name);
  return finding;
}

Finding stall(const Scene& scene, const std::vector<int32_t>& ranks, const Reason& waiter) {
  Finding finding = waiting_for(job::Kind::stall, scene, ranks, waiter);
  if (waiter.need->want == Want::progress) {
    explain_slowness(finding, scene, waiter.operation());
  } else if (waiter.need->want == Want::unknown) {
    finding.summary += " What it waits for is not recorded.";
    finding.advice =
        "Read the stacks with `ranktape report --internals`. If the call is only slow, raise --hang-after.";
  } else {
    finding.advice =
        fmt::format("Find what keeps {} from getting there. If that is only slow, raise --hang-after.",
                    ranks_text(ranks));
  }
  return finding;
}

}  // namespace ranktape::diagnose
