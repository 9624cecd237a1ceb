// The words for rank-stopped, rank-outside and stall: waits for ranks that do not wait themselves.
#include "report/wording/fabric.h"
#include "report/wording/far_messages.h"
#include "report/wording/wakeups.h"
#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

// "Rank 0 has waited ... for rank 1, which ...". The culprits are those that are waited for.
void word_wait_for_culprits(Writer& out, const diagnose::WaitEdge& waiter) {
  const diagnose::Ranks& ranks = out.found.culprits;
  out.add_evidence("{}", out.edge_text(waiter));
  if (waiter.is(diagnose::Dependency::ucp_message)) add_awaited_message(out, waiter);
  add_fabric_requests(out, *waiter.wait);
  out.say("Rank {} {}", waiter.rank().rank, out.waited(*waiter.wait));
  const auto awaited =
      std::ranges::find_if(ranks, [&](int32_t rank) { return waiter.need->awaited.contains(rank); });
  if (awaited != ranks.end()) {
    out.say(" for rank {}, which {}", *awaited, out.doing(*awaited));
    out.add_place_of_rank(*awaited);
  }
  out.say(".");
  if (ranks.size() > 1) out.say(" In all, {} are awaited.", ranks_text(ranks));
  for (const int32_t rank : first_few(ranks)) {
    if (awaited != ranks.end() && rank == *awaited) continue;
    out.add_evidence("rank {} {}", rank, out.doing(rank));
    if (out.finding.where.size() < 3) out.add_place_of_rank(rank);
  }
  out.add_places(waiter);
}

void word_spin(Writer& out, const diagnose::RankOutside& facts) {
  const job::Rank& rank = *facts.rank;
  out.add_evidence("rank {} has been calling ucp_worker_progress{} for {}, and it finds nothing", rank.rank,
                   out.at(rank, rank.main_thread()->call.site), duration_text(rank.quiet_ns()));
  if (facts.neglected == nullptr)
    return out.advise("Find what rank {} expects its worker to deliver.", rank.rank);
  const job::Rank& other = *facts.neglectful;
  const job::Worker& worker = *facts.neglected;
  out.say(" Rank {} spins on its UCX worker, and rank {} {}.", rank.rank, other.rank,
          worker.polls == 0 ? "has never progressed its own"
                            : "has not progressed its own for " + duration_text(worker.idle_ns));
  out.add_evidence("rank {} made that worker with ucp_worker_create{}", other.rank,
                   out.at(other, worker.life.site));
  out.advise(
      "A worker sends and connects only while it is progressed, and MPI does not progress the program's "
      "workers. Let rank {} call ucp_worker_progress until its operations are done, before it blocks in MPI.",
      other.rank);
}

void word_callback(Writer& out, const diagnose::Wait& wait) {
  const job::Rank& rank = *wait.rank;
  const std::vector<stacks::Frame> frames =
      out.job.frames(rank, *out.job.details(rank).stack_of(wait.thread->tid));
  const job::Place place = job::place_of_frame(rank, *job::own_frame(frames));
  out.say("Rank {} {}, under which the library runs the program's own {}{}.", rank.rank, out.waited(wait),
          ranktape::short_name(place.function), at_text(place));
  out.add_evidence("{}", out.edge_text({&wait, wait.needs.data()}));
  out.add_place(place);
  out.add_places({&wait, wait.needs.data()});
  out.advise("Check whether that function ever returns. If it is only slow, raise --hang-after.");
}

}  // namespace

void word(Writer& out, const diagnose::RankStopped& facts) {
  word_wait_for_culprits(out, facts.waiter);
  const job::Rank& rank = *out.world.find(out.found.culprits[0]);
  out.add_evidence("rank {} (pid {} on {}) has been stopped for {}, by {}", rank.rank, rank.pid,
                   rank.host->name, duration_text(rank.stopped_ns),
                   facts.is_traced ? "a debugger" : "SIGSTOP or a signal like it");
  if (facts.is_traced) return out.advise("Let the debugger continue or detach.");
  out.advise("Resume it with `kill -CONT {}` on {}, and find what stopped it.", rank.pid, rank.host->name);
}

void word(Writer& out, const diagnose::RankOutside& facts) {
  word_wait_for_culprits(out, facts.waiter);
  const job::Rank& rank = *facts.rank;
  if (rank.spins_on_worker()) return word_spin(out, facts);
  const bool is_idle = facts.processor_share < job::kIdleShare;
  const job::Thread* thread = rank.main_thread();
  const std::string who = facts.holder != nullptr
                              ? fmt::format("thread {} of rank {}", facts.holder->tid, rank.rank)
                              : fmt::format("rank {}", rank.rank);
  out.add_evidence("{} (pid {} on {}) {}{}", who, rank.pid, rank.host->name,
                   is_idle ? "is not using the processor"
                           : fmt::format("is using {:.0f}% of a processor", facts.processor_share * 100),
                   thread != nullptr
                       ? fmt::format(", and {}left {}{} {} ago", facts.holder != nullptr ? "the rank " : "",
                                     call_name(thread->call.call), out.at(rank, thread->call.site),
                                     duration_text(rank.quiet_ns()))
                       : "");
  if (facts.holder == nullptr) out.add_thread_waits(rank);
  if (is_idle)
    return out.advise("Find what {} is waiting for at that line: input, a file, a child or a lock.", who);
  out.advise("Check whether {} is in a loop that never ends. If it is only slow, raise --hang-after.", who);
}

void word(Writer& out, const diagnose::Stall& facts) {
  if (facts.in_callback != nullptr) return word_callback(out, *facts.in_callback);
  if (const auto far = diagnose::far_message_of(out.job, facts.waiter.rank(), facts.waiter.operation())) {
    out.add_places(facts.waiter);
    out.add_evidence("{}", out.edge_text(facts.waiter));
    out.say("Rank {} {}", facts.waiter.rank().rank, out.waited(*facts.waiter.wait));
    word(out, *far);
    return out.advise(
        "Find what keeps that rank from getting there. If it is only slow, raise --hang-after.");
  }
  word_wait_for_culprits(out, facts.waiter);
  if (facts.waiter.is(diagnose::Dependency::unknown)) {
    const job::TransportRequest* request =
        facts.waiter.rank().transport_request_of(facts.waiter.wait->thread->tid);
    out.say(" {}", request != nullptr && request->life.layer == tape::Layer::ofi
                       ? "A request of libfabric does not complete."
                       : "What it waits for is not recorded.");
    out.advise(
        "Read the stacks with `ranktape report --internals`. If the call is only slow, raise --hang-after.");
  } else if (out.found.blame == job::Blame::environment) {
    out.say(" Most likely the launcher has not started {}.", ranks_text(out.found.culprits));
    out.advise(
        "Look in the launcher's output for a host whose daemon could not connect back. Check the firewalls, "
        "and that the launching host's name does not resolve to a loopback address there.");
  } else if (!facts.waiter.is(diagnose::Dependency::progress)) {
    out.advise("Find what keeps {} from getting there. If that is only slow, raise --hang-after.",
               ranks_text(out.found.culprits));
  } else if (tape::role(facts.waiter.operation().call) == tape::Role::init) {
    out.say(" The ranks have all begun it, so it is slow, or stuck below MPI.");
    out.advise(
        "If a start of this size can take so long, raise --hang-after. Otherwise run `ranktape check`.");
  } else if (facts.waiter.operation().is_cancelled) {
    out.say(" The request has been cancelled, so MPI demands that the wait returns whatever other ranks do.");
    out.advise(
        "Many libraries cannot cancel a send, and MPI 4 deprecates it. Let the peer receive the message "
        "instead.");
  } else if (!facts.far_ahead.empty()) {
    out.say(" That collective is too long ago on {} for the calls to be compared.",
            ranks_text(facts.far_ahead));
    out.advise("Check that all members give it the same root, counts and datatypes.");
  } else {
    out.say(" The operation is matched, so it is slow, or stuck below MPI.");
    out.advise(
        "If this much data or I/O can take so long, raise --hang-after. Otherwise `ranktape bisect` looks "
        "for a setting that avoids it.");
  }
}

}  // namespace ranktape::report
