// The words for rank-killed, rank-exited and library-error.
#include <csignal>
#include <sstream>

#include "diagnose/symptom.h"
#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

void add_error_before_end(Writer& out, const job::Rank& rank) {
  const job::CallError* error = diagnose::error_before_end(rank);
  if (error == nullptr) return;
  out.add_evidence("just before, {}{} had returned an error: {}", call_name(error->call),
                   out.at(rank, error->site), one_line(out.job.text(rank, error->message)));
  out.add_site(rank, error->site);
}

void word_lost_host(Writer& out, const diagnose::RankKilled& facts) {
  const job::Rank& lost = *facts.rank;
  out.say("Host {} was lost{}, with {}: nothing has come from it since {}.", lost.host->name,
          facts.lost_hosts > 1 ? fmt::format(", and {} more", facts.lost_hosts - 1) : "",
          ranks_text(out.found.culprits), out.moment(lost.seen));
  if (!out.found.symptom) out.add_evidence("how it showed: the launcher ended the other ranks.");
  if (const job::Thread* thread = lost.main_thread()) {
    out.add_evidence("rank {} was last seen {} {}{}", lost.rank, thread->is_inside ? "in" : "after",
                     call_name(thread->call.call), out.at(lost, thread->call.site));
    out.add_site(lost, thread->call.site);
  }
  out.advise(
      "Look in the batch system's log, and at {} and its network. If the host is up, `ranktape collect` "
      "fetches its tapes.",
      lost.host->name);
}

void word_sudden_death(Writer& out, const job::Rank& rank) {
  const job::End& end = rank.end;
  const bool is_by_oom = end.oom_kills != 0 && end.signal == SIGKILL;
  out.say("Rank {} was killed by {}{}.", rank.rank, signal_name(end.signal != 0 ? end.signal : SIGKILL),
          is_by_oom ? ", as the host's OOM killer struck" : ", with no chance to record anything");
  add_last_call(out, rank);
  if (rank.resident_bytes != 0)
    out.add_evidence("its resident memory had {} {}, of {} on the host",
                     rank.resident_bytes > rank.first_resident_bytes
                         ? "grown from " + size_text(rank.first_resident_bytes) + " to"
                         : "stayed at",
                     size_text(rank.resident_bytes), size_text(rank.host->memory_bytes));
  if (is_by_oom) {
    out.add_evidence("the kernel's count of OOM kills rose by {}", end.oom_kills);
    return out.advise("Give the job more memory, or run fewer ranks on each host.");
  }
  if (end.signal == SIGKILL) out.add_evidence("the kernel counted no OOM kill at that time");
  out.advise(
      "Find who sent the signal: look in the batch system's log for a memory or time limit, and in dmesg on "
      "{}.",
      rank.host->name);
}

void word_failing_status(Writer& out, const job::Rank& rank) {
  out.say("Rank {} finalized, and then exited with status {}{}.", rank.rank, rank.end.status,
          out.at_first_place());
  add_time_of_end(out, rank);
  if (out.found.culprits.size() > 1)
    out.add_evidence("in all, {} exited with a status other than 0", ranks_text(out.found.culprits));
  add_last_call(out, rank);
  out.advise("The program itself reports a failure. Look in its output for the reason.");
}

void add_misuse(Writer& out, const diagnose::LibraryError& facts) {
  const job::Rank& rank = *facts.rank;
  switch (facts.misuse) {
    case diagnose::LibraryError::Misuse::none: break;
    case diagnose::LibraryError::Misuse::after_finalize:
      out.say(" It had already called {}.",
              tape::is_shmem(rank.end.call) ? "shmem_finalize" : "MPI_Finalize");
      return out.advise(
          "Make that call before the library is finalized. Look at destructors and exit handlers.");
    case diagnose::LibraryError::Misuse::before_init:
      out.say(" It had not called MPI_Init yet.");
      return out.advise("Make that call after MPI_Init. Look at the constructors of global objects.");
    case diagnose::LibraryError::Misuse::no_such_pe:
      const job::Operation& call = rank.thread(rank.end.tid)->call;
      out.say(" There is no PE {} in a job of {}.", std::max(call.peer, call.root), out.world.size);
      return out.advise("Check how the PE's number is computed at that line.");
  }
}

void add_leak(Writer& out, const job::Rank& rank, const diagnose::LibraryError::Leak& leak) {
  out.say(" It has not freed at least {} from {}{}.", counted(leak.count, "object"),
          call_name(leak.example->call), out.at(rank, leak.example->site));
  out.add_evidence("it made {} more communicators, windows or files than the recorder could follow",
                   rank.unrecorded_comms);
  out.advise(
      "The library may have run out of communicators. Free them, and windows and files, when they are no "
      "longer used.");
  out.add_site(rank, leak.example->site);
}

void add_large_message(Writer& out, const diagnose::Flow& flow, const job::Operation& receive) {
  const job::Rank& sender = *out.world.find(flow.envelope.source);
  out.add_evidence("rank {} sent{} {}, and the receive has room for {}", sender.rank,
                   out.at(sender, flow.at_sender->last_send_site),
                   counted(flow.at_sender->last_send_bytes, "byte"), receive.bytes);
  out.advise("Make the receive as large as the longest message, or ask for its size with MPI_Probe.");
  out.add_site(sender, flow.at_sender->last_send_site);
}

}  // namespace

// MPICH's messages span lines, are padded with dots, and have a line without words for some functions.
std::string one_line(std::string_view message) {
  std::string line;
  std::istringstream lines{std::string(message)};
  for (std::string part; std::getline(lines, part);) {
    if (const size_t dots = part.find(")."), colon = part.find(':');
        dots < colon && colon != std::string::npos)
      part.erase(dots + 1, colon - dots - 1);
    if (part.empty() || part.ends_with("): ") || part.ends_with("):")) continue;
    line += (line.empty() ? "" : line.ends_with(':') ? " " : "; ") + part;
  }
  return line;
}

void add_time_of_end(Writer& out, const job::Rank& rank) {
  out.add_evidence("at {}, pid {} on {}", out.moment(rank.end.time), rank.pid, rank.host->name);
}

void add_last_call(Writer& out, const job::Rank& rank) {
  const job::Thread* thread = rank.main_thread();
  if (rank.unrecorded || out.world.is_without_calls) return;
  if (thread == nullptr) return out.add_evidence("it had made no MPI call");
  out.add_evidence("{} {}{}", thread->is_inside ? "it was in" : "it was outside MPI, after",
                   call_name(thread->call.call), out.at(rank, thread->call.site));
  out.add_site(rank, thread->call.site);
}

void word(Writer& out, const diagnose::RankKilled& facts) {
  if (facts.lost_hosts != 0) return word_lost_host(out, facts);
  const job::Rank& rank = *facts.rank;
  add_time_of_end(out, rank);
  if (facts.lead_ns)
    out.add_evidence("it died first, {} before the next rank{}", duration_text(*facts.lead_ns),
                     facts.is_order_clear ? "" : ", which is too close to be sure");
  if (rank.end.kind == job::EndKind::terminated) {
    out.add_end_places(rank);
    out.say("Rank {} was ended by {}{}, which process {} sent.", rank.rank, signal_name(rank.end.signal),
            out.at_first_place(), rank.end.sender);
    out.advise("Find what process {} on {} is.", rank.end.sender, rank.host->name);
    add_last_call(out, rank);
  } else {
    word_sudden_death(out, rank);
  }
  if (facts.may_be_killed_together)
    out.add_evidence("all ranks were killed within a moment, so they may also have been killed together");
}

void word(Writer& out, const diagnose::RankExited& facts) {
  const job::Rank& rank = *facts.rank;
  out.add_end_places(rank);
  if (rank.phase == tape::Phase::finalized) return word_failing_status(out, rank);
  const std::string_view stage = rank.finalizes_at_exit               ? " without calling shmem_finalize"
                                 : rank.phase != tape::Phase::started ? " without calling MPI_Finalize"
                                 : !rank.has_called && !out.world.is_without_calls
                                     ? " before it called MPI_Init"
                                     : "";
  out.say("Rank {} {}{}{}.", rank.rank,
          rank.end.called_exec ? "called exec" : fmt::format("exited with status {}", rank.end.status),
          out.at_first_place(), stage);
  add_time_of_end(out, rank);
  add_error_before_end(out, rank);
  add_last_call(out, rank);
  out.advise("Look in the job's output for why rank {} left.{}", rank.rank,
             stage.empty() ? "" : " Every rank has to call MPI_Finalize, or one MPI_Abort.");
}

void word(Writer& out, const diagnose::LibraryError& facts) {
  const job::Rank& rank = *facts.rank;
  const job::End& end = rank.end;
  out.add_end_places(rank);
  const std::string at_end = out.at_first_place();
  const std::string library_call = !out.finding.where.empty() && !out.finding.where[0].callee.empty()
                                       ? callee_text(out.finding.where[0])
                                       : "";
  // A program that aborts on an error went wrong where it got that error.
  if (const job::CallError* error = diagnose::error_before_end(rank)) {
    const std::vector<job::Place> of_end = std::exchange(out.finding.where, {});
    out.add_site(rank, error->site);
    for (const job::Place& place : of_end) out.add_place(place);
  }
  add_time_of_end(out, rank);
  const std::string_view abort = tape::is_shmem(end.call) ? "shmem_global_exit" : "MPI_Abort";
  if (end.kind == job::EndKind::aborted && !library_call.empty()) {
    out.say("Rank {} gave up in {}, which called {} with error code {}.", rank.rank, library_call, abort,
            end.status);
    out.advise("Read what the library printed just before, and check the arguments of that call.");
  } else if (end.kind == job::EndKind::aborted) {
    out.say("Rank {} called {}{} with error code {}.", rank.rank, abort, at_end, end.status);
    out.advise("The program gave up by itself. Read the code at that line, and what it printed just before.");
  } else {
    std::string message = one_line(end.message);
    if (const std::string prefix = fmt::format("{}: ", call_name(end.call)); message.starts_with(prefix))
      message.erase(0, prefix.size());
    const std::string_view call = end.call != tape::Call::none ? call_name(end.call) : "the MPI library";
    out.say("Rank {} was ended by an error in {}: {}.", rank.rank,
            library_call.empty() ? fmt::format("{}{}", call, at_end)
                                 : fmt::format("{}, from {}", library_call, call),
            message.empty() ? fmt::format("the library gave up with status {}", end.status) : message);
    out.advise(
        "Check the arguments of that call against the error. The library's own message is in the job's "
        "output.");
  }
  add_error_before_end(out, rank);
  if (facts.leak) add_leak(out, rank, *facts.leak);
  add_misuse(out, facts);
  for (const job::Operation& operation : rank.operations)
    if (operation.awaited_by == end.tid && out.finding.evidence.size() <= kMostLines)
      if (const std::string envelope = envelope_text(out.job, rank, operation); !envelope.empty())
        out.add_evidence("{} {}", call_name(operation.call), envelope);
  if (facts.large_message != nullptr) add_large_message(out, *facts.large_message, *facts.small_receive);
}

}  // namespace ranktape::report
