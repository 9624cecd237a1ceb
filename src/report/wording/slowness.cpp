// The words for slow-rank, slow-link, shared-processor and slow-transport.
#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

using diagnose::SlowRank;

// "about 9 s of its 12 s"
std::string loss_text(const Writer& out, float lost) {
  return fmt::format("about {} of its {}", sampled_text(lost),
                     sampled_text(diagnose::timed_seconds(out.world)));
}

std::string processors_text(const std::vector<int32_t>& processors) {
  return fmt::format("processor{} {}", processors.size() == 1 ? "" : "s", rank_list(processors));
}

void word_reason(Writer& out, const SlowRank& facts) {
  const job::Rank& rank = *facts.rank;
  const tape::TimeDetails& time = out.world.details(rank).time;
  switch (facts.reason) {
    case SlowRank::Reason::computing:
      out.say(" computes longer.");
      return out.advise(
          "Check whether rank {} has more work than the others. If it has not, compare its processor and "
          "memory on {} with theirs.",
          rank.rank, rank.host->name);
    case SlowRank::Reason::sleeping:
      out.say(" sleeps for {} of its time outside MPI.", percent_text(time.asleep_share));
      return out.advise(
          "Find what rank {} waits for between its calls: a timer, a pipe, a socket, a device or its own "
          "threads.",
          rank.rank);
    case SlowRank::Reason::input_output:
      out.say(" waits for I/O for {} of its time outside MPI.", percent_text(time.disk_share));
      return out.advise("Check what rank {} reads or writes, and the file systems of {}.", rank.rank,
                        rank.host->name);
    case SlowRank::Reason::swapping:
      out.say(" swaps, with {:.0f} major page faults a second.", time.major_faults);
      return out.advise("Give the job more memory on {}, or put fewer ranks there.", rank.host->name);
    case SlowRank::Reason::throttled:
      out.say(" is throttled by its cgroup's quota for {} of the time.", percent_text(time.throttled_share));
      return out.advise("Raise the CPU limit of the job or container on {}.", rank.host->name);
    case SlowRank::Reason::preempted:
      out.say(" is kept off the processor for {} of the time.", percent_text(time.queued_share));
      return out.advise("Look for other processes on {} of {}.", processors_text(time.processors),
                        rank.host->name);
  }
}

std::string round_trip_text(float seconds) {
  return seconds >= 1e-3F ? fmt::format("{:.1f} ms", seconds * 1e3) : fmt::format("{:.0f} us", seconds * 1e6);
}

}  // namespace

void word(Writer& out, const SlowRank& facts) {
  const job::Rank& rank = *facts.rank;
  const diagnose::LineTime& wait = facts.wait;
  const diagnose::Ranks& slow = out.found.culprits;
  const job::Rank& typical = *facts.typical;
  const float lead =
      diagnose::has_reached_finalize(typical) ? rank.timing.seconds - typical.timing.seconds : 0;
  const bool have_run_ahead = lead > wait.seconds;
  out.say("{}{} {} been slower than the others {}. Those wait most in {}, and the job has lost {}.",
          capitalized(ranks_text(slow)),
          facts.is_whole_host ? fmt::format(", which are all those on {},", rank.host->name) : "",
          slow.size() == 1 ? "has" : "have",
          facts.since_seconds > 0
              ? fmt::format("since about {} after MPI_Init", sampled_text(facts.since_seconds))
              : "from the start",
          have_run_ahead ? "MPI_Finalize" : out.call(wait.longest.call, *wait.rank, wait.longest.site),
          loss_text(out, facts.lost_seconds));
  out.say(" Rank {}", rank.rank);
  word_reason(out, facts);
  if (have_run_ahead)
    return out.add_evidence(
        "rank {} (pid {} on {}) has run for {}, and rank {}, a typical one, reached MPI_Finalize after {}",
        rank.rank, rank.pid, rank.host->name, sampled_text(rank.timing.seconds), typical.rank,
        sampled_text(typical.timing.seconds));
  out.add_evidence(
      "rank {} (pid {} on {}) spends {} of its time in MPI calls, and rank {}, a typical one, {}", rank.rank,
      rank.pid, rank.host->name, percent_text(rank.timing.share_in_calls()), typical.rank,
      percent_text(typical.timing.share_in_calls()));
  out.add_site(*wait.rank, wait.longest.site);
}

void word(Writer& out, const diagnose::SharedProcessor& facts) {
  const job::Rank& rank = *facts.rank;
  const tape::TimeDetails& time = out.world.details(rank).time;
  const bool is_alone = facts.ranks.size() == 1;
  out.say("{} are bound to {} of {}, while {} {} idle. The job has lost {}.",
          is_alone ? fmt::format("The threads of rank {}", rank.rank) : capitalized(ranks_text(facts.ranks)),
          processors_text(time.processors), rank.host->name, processors_text(time.idle_processors),
          time.idle_processors.size() == 1 ? "is" : "are", loss_text(out, facts.lost_seconds));
  out.add_evidence("on average {:.1f} threads were ready to run there", facts.runnable_threads);
  if (out.found.culprits != facts.ranks)
    out.add_evidence("in all, this holds for {}", ranks_text(out.found.culprits));
  out.advise(
      "{} See the launcher's --bind-to and --map-by, or srun's --cpus-per-task, and look for taskset or "
      "numactl in the command.",
      is_alone ? "Give each rank as many processors as it has threads."
               : "Bind each rank to processors of its own.");
}

void word(Writer& out, const diagnose::SlowTransport& facts) {
  const job::Rank& rank = *facts.rank;
  out.say("TCP carries the messages of {} {}. The job has spent {} on communication.",
          ranks_text(out.found.culprits),
          facts.adapter != nullptr
              ? fmt::format("between hosts, though {} has an active RDMA port", facts.adapter->name)
              : "within a host, where shared memory could",
          loss_text(out, diagnose::seconds_communicating(out.world)));
  out.add_evidence("rank {} has sent {} in {} by TCP", rank.rank, size_text(facts.bytes),
                   counted(facts.segments, "segment"));
  std::vector<std::string> settings;
  settings.reserve(facts.selections.size());
  for (const std::string& name : facts.selections)
    settings.push_back(fmt::format("{}={}", name, out.world.details(rank).setting(name)));
  if (settings.empty())
    return out.advise(
        "No variable of the job asks for that. Look at the site's MPI settings, and at whether the ranks are "
        "in separate containers.");
  out.say(" The transports are chosen by {}.", fmt::join(settings, " and "));
  out.advise("Leave {} unset, or let it include {}.", facts.selections[0],
             facts.adapter != nullptr ? "the adapter" : "shared memory");
}

void word(Writer& out, const diagnose::SlowLink& facts) {
  const diagnose::SlowLink::Link& worst = facts.slow[0];
  out.say("A round trip between {} and {} takes {}, and between other hosts {}. The job has lost {}.",
          worst.host, worst.other_host, round_trip_text(worst.round_trip),
          round_trip_text(facts.usual_round_trip), loss_text(out, facts.lost_seconds));
  out.add_evidence("these are the shortest round trips that TCP has seen, on {} of hosts",
                   counted(facts.link_count, "pair"));
  for (const diagnose::SlowLink::Link& link : first_few(facts.slow).subspan(1))
    out.add_evidence("between {} and {} it takes {}", link.host, link.other_host,
                     round_trip_text(link.round_trip));
  out.advise("Check the route, the cables and the switch ports between {} and {}, or leave one of them out.",
             worst.host, worst.other_host);
}

}  // namespace ranktape::report
