// Ranks that were killed, that exited early, or that an error ended.
#include <algorithm>
#include <csignal>
#include <sstream>

#include "diagnose/findings.h"
#include "job/activity.h"

namespace ranktape::diagnose {
namespace {

using job::at_text;
using job::EndKind;

std::string first_place_text(const Finding& finding) {
  return at_text(finding.where.empty() ? std::nullopt : std::optional(finding.where[0]));
}

std::string when_text(const Scene& scene, const job::Rank& rank, const job::End& end) {
  return fmt::format("at {}, pid {} on {}", job::moment_text(scene.job, end.time), rank.view.pid,
                     rank.host.name);
}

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

// A library has only so many communicators, and may call their lack an internal error.
void add_leak(Finding& finding, const Scene& scene, const job::Rank& rank) {
  const uint32_t beyond = rank.tape.process.lost[static_cast<size_t>(tape::Loss::comms)];
  if (beyond == 0 ||
      tape::info(rank.tape.ending.call).arguments.find_first_of("CXWH") == std::string_view::npos)
    return;
  std::map<std::pair<uint64_t, tape::Call>, size_t> by_site;
  for (const tape::Comm& comm : rank.tape.comms)
    if (comm.freed == 0) by_site[{comm.site, comm.call}]++;
  const auto most = std::ranges::max_element(by_site, {}, [](const auto& one) { return one.second; });
  if (most == by_site.end()) return;
  const std::optional<job::Place> place = job::place_of_site(scene.job, rank, most->first.first);
  finding.summary += fmt::format(" It has not freed at least {} from {}{}.", counted(most->second, "object"),
                                 call_name(most->first.second), at_text(place));
  finding.evidence.push_back(
      fmt::format("it made {} more communicators, windows or files than the recorder could follow", beyond));
  finding.advice =
      "The library may have run out of communicators. Free them, and windows and files, when they are no "
      "longer used.";
  add_place(finding, place);
}

// Where the call itself shows what was wrong with it.
void add_misuse(Finding& finding, const Scene& scene, const job::Rank& rank, const tape::Operation& call) {
  const tape::Ending& ending = rank.tape.ending;
  if (ending.call == tape::Call::none || tape::role(ending.call) == tape::Role::abort) return;
  const bool is_shmem = tape::is_shmem(ending.call);
  if (ending.phase == tape::Phase::finalized) {
    finding.summary +=
        is_shmem ? " It had already called shmem_finalize." : " It had already called MPI_Finalize.";
    finding.advice = "Make that call before the library is finalized. Look at destructors and exit handlers.";
  } else if (ending.phase == tape::Phase::started && !is_shmem && !tape::is_transport(ending.call)) {
    finding.summary += " It had not called MPI_Init yet.";
    finding.advice = "Make that call after MPI_Init. Look at the constructors of global objects.";
  } else if (is_shmem && call.peer >= scene.world.size) {
    finding.summary += fmt::format(" There is no PE {} in a job of {}.", call.peer, scene.world.size);
    finding.advice = "Check how the PE's number is computed at that line.";
  }
}

void add_last_call(Finding& finding, const Scene& scene, const job::Rank& rank) {
  const tape::Thread* thread = rank.main_thread();
  if (rank.view.is_unrecorded) return;
  if (thread == nullptr) return finding.evidence.push_back("it had made no MPI call");
  const std::optional<job::Place> place = job::place_of_site(scene.job, rank, thread->call.site);
  finding.evidence.push_back(fmt::format("{} {}{}",
                                         thread->inside != 0 ? "it was in" : "it was outside MPI, after",
                                         call_name(thread->call.call), at_text(place)));
  add_place(finding, place);
}

// The error that a call returned to the thread, if the rank ended soon after.
const tape::Failure* recent_failure(const job::Rank& rank) {
  constexpr uint64_t kRecent = kSecond;
  for (const tape::Thread& thread : rank.tape.threads)
    if (thread.tid == static_cast<uint64_t>(rank.tape.ending.tid) && thread.failure.time != 0 &&
        rank.time_of(rank.tape.ending.time) - rank.time_of(thread.failure.time) < kRecent)
      return &thread.failure;
  return nullptr;
}

void add_failure(Finding& finding, const Scene& scene, const job::Rank& rank) {
  const tape::Failure* failure = recent_failure(rank);
  if (failure == nullptr) return;
  const std::optional<job::Place> place = job::place_of_site(scene.job, rank, failure->site);
  finding.evidence.push_back(fmt::format("just before, {}{} had returned an error: {}",
                                         call_name(failure->call), at_text(place),
                                         one_line(rank.text_at(failure->message))));
  add_place(finding, place);
}

// The disagreement behind an error that a collective raised or has just returned.
const Mismatch* mismatch_behind(Scene& scene, const job::Rank& rank, const tape::Thread& thread) {
  for (const tape::Operation* operation : job::awaited(rank, thread))
    if (const tape::Comm* comm = rank.comm(operation->comm);
        comm != nullptr && operation->action == tape::Action::collective)
      if (const Mismatch* mismatch = scene.collectives.mismatch_in(rank, *comm, operation->order))
        return mismatch;
  const tape::Failure* failure = recent_failure(rank);
  for (const tape::Comm& comm : rank.tape.comms) {
    const tape::Collective& last = comm.history[comm.entered % comm.history.size()];
    if (failure != nullptr && last.call == failure->call && last.site == failure->site)
      return scene.collectives.mismatch_in(rank, comm, comm.entered);
  }
  return nullptr;
}

// A message that is longer than its receive is the commonest error, and its sender is half of it.
void add_oversized_send(Finding& finding, const Scene& scene, const job::Rank& rank,
                        const tape::Operation& receive) {
  const Match match = scene.matching.of_receive(receive);
  const job::Rank* sender = match.found ? scene.world.find(match.peer) : nullptr;
  if (sender == nullptr) return;
  for (const auto& [envelope, flow] : scene.matching.inbox(rank.rank)) {
    if (envelope.comm != receive.comm || envelope.source != match.peer || flow.claimed == 0 ||
        flow.at_sender == nullptr || (receive.tag != tape::kAnyTag && receive.tag != envelope.tag) ||
        flow.at_sender->send_bytes <= receive.bytes)
      continue;
    const std::optional<job::Place> place = job::place_of_site(scene.job, *sender, flow.at_sender->send_site);
    finding.evidence.push_back(fmt::format("rank {} sent{} {}, and the receive has room for {}", sender->rank,
                                           at_text(place), counted(flow.at_sender->send_bytes, "byte"),
                                           receive.bytes));
    finding.advice = "Make the receive as large as the longest message, or ask for its size with MPI_Probe.";
    return add_place(finding, place);
  }
}

// Whether the order of deaths leaves no doubt, which is added to the evidence.
bool add_order_of_deaths(Finding& finding, const Scene& scene, const job::Rank& rank, const job::End& end) {
  uint64_t next = UINT64_MAX;
  bool is_clear =
      (end.kind == EndKind::terminated || rank.view.fate.died_alone) && scene.world.missing().empty();
  for (const job::Rank& other : scene.world.ranks) {
    const job::End theirs = job::end_of(other);
    if (&other == &rank || theirs.kind == EndKind::none || theirs.kind == EndKind::completed) continue;
    next = std::min(next, std::max(theirs.time, end.time) - end.time);
    is_clear = is_clear && (other.host.name == rank.host.name || theirs.time > end.time + job::kClockDoubt);
  }
  if (next != UINT64_MAX && end.kind != EndKind::vanished)
    finding.evidence.push_back(fmt::format("it died first, {} before the next rank{}", duration_text(next),
                                           is_clear ? "" : ", which is too close to be sure"));
  return is_clear;
}

}  // namespace

Finding rank_killed(const Scene& scene, const job::Rank& rank, const job::End& end) {
  Finding finding{.kind = job::Kind::rank_killed, .outcome = job::Outcome::crash, .culprits = {rank.rank}};
  const tape::ProcessView& view = rank.view;
  finding.evidence.push_back(when_text(scene, rank, end));
  finding.proven = add_order_of_deaths(finding, scene, rank, end);
  if (end.kind == EndKind::terminated) {
    const int32_t sender = rank.tape.ending.sender;
    const bool from_outside = sender != 0 && sender != view.pid;
    add_ending_places(finding, scene, rank);
    finding.kind = from_outside ? job::Kind::rank_killed : job::Kind::signal;
    finding.summary = fmt::format(
        "Rank {} was ended by {}{}, which {}.", rank.rank, signal_name(end.signal), first_place_text(finding),
        from_outside ? fmt::format("process {} sent", sender) : "it raised itself or got from the kernel");
    finding.advice = from_outside ? fmt::format("Find what process {} on {} is.", sender, rank.host.name)
                                  : "Handle or ignore the signal, or remove its cause: a closed pipe, a "
                                    "timer, or a limit of `ulimit`.";
    add_last_call(finding, scene, rank);
    return finding;
  }
  const bool by_oom = view.fate.oom_kills != 0 && end.signal == SIGKILL;
  finding.summary = fmt::format(
      "Rank {} was killed by {}{}.", rank.rank, signal_name(end.signal != 0 ? end.signal : SIGKILL),
      by_oom ? ", as the host's OOM killer struck" : ", with no chance to record anything");
  add_last_call(finding, scene, rank);
  if (view.resident_bytes != 0)
    finding.evidence.push_back(fmt::format("its resident memory had {} {}, of {} on the host",
                                           view.resident_bytes > view.first_resident_bytes
                                               ? "grown from " + size_text(view.first_resident_bytes) + " to"
                                               : "stayed at",
                                           size_text(view.resident_bytes),
                                           size_text(rank.host.memory_bytes)));
  if (end.signal == SIGKILL && end.kind == EndKind::killed)
    finding.evidence.push_back(by_oom ? "the kernel's count of OOM kills rose by " +
                                            std::to_string(view.fate.oom_kills)
                                      : "the kernel counted no OOM kill at that time");
  finding.advice = by_oom ? "Give the job more memory, or run fewer ranks on each host."
                          : fmt::format(
                                "Find who sent the signal: look in the batch system's log for a memory or "
                                "time limit, and in dmesg on {}.",
                                rank.host.name);
  return finding;
}

Finding rank_exited(const Scene& scene, const job::Rank& rank, const job::End& end) {
  Finding finding{.kind = job::Kind::rank_exited,
                  .outcome = job::Outcome::error,
                  .proven = true,
                  .culprits = {rank.rank}};
  const tape::Process& process = rank.tape.process;
  add_ending_places(finding, scene, rank);
  const std::string_view stage = process.exit_finalizes != 0             ? " without calling shmem_finalize"
                                 : process.phase != tape::Phase::started ? " without calling MPI_Finalize"
                                 : process.has_called == 0               ? " before it called MPI_Init"
                                                                         : "";
  finding.summary =
      fmt::format("Rank {} {}{}{}.", rank.rank,
                  rank.view.fate.replaced ? "called exec" : fmt::format("exited with status {}", end.status),
                  first_place_text(finding), stage);
  finding.evidence.push_back(when_text(scene, rank, end));
  add_failure(finding, scene, rank);
  add_last_call(finding, scene, rank);
  finding.advice =
      fmt::format("Look in the job's output for why rank {} left.{}", rank.rank,
                  stage.empty() ? "" : " Every rank has to call MPI_Finalize, or one MPI_Abort.");
  return finding;
}

Finding library_error(Scene& scene, const job::Rank& rank, const job::End& end) {
  const tape::Ending& ending = rank.tape.ending;
  Finding finding{.kind = job::Kind::library_error,
                  .outcome = job::Outcome::error,
                  .proven = true,
                  .culprits = {rank.rank}};
  add_ending_places(finding, scene, rank);
  finding.evidence.push_back(when_text(scene, rank, end));
  std::string message = one_line(tape::bounded(ending.message));
  if (const std::string prefix = fmt::format("{}: ", call_name(ending.call)); message.starts_with(prefix))
    message.erase(0, prefix.size());
  if (end.kind == EndKind::aborted) {
    finding.summary =
        fmt::format("Rank {} called {}{} with error code {}.", rank.rank,
                    ending.call == tape::Call::shmem_global_exit ? "shmem_global_exit" : "MPI_Abort",
                    first_place_text(finding), end.status);
    finding.advice =
        "The program gave up by itself. Read the code at that line, and what it printed just before.";
  } else {
    finding.summary = fmt::format(
        "Rank {} was ended by an error in {}{}: {}.", rank.rank,
        ending.call != tape::Call::none ? call_name(ending.call) : "the MPI library",
        first_place_text(finding),
        message.empty() ? fmt::format("the library gave up with status {}", end.status) : message);
    finding.advice =
        "Check the arguments of that call against the error. The library's own message is in the job's "
        "output.";
  }
  add_failure(finding, scene, rank);
  for (const tape::Thread& thread : rank.tape.threads) {
    if (thread.tid != static_cast<uint64_t>(ending.tid)) continue;
    if (const Mismatch* mismatch = mismatch_behind(scene, rank, thread)) {
      Finding cause = collective_mismatch(scene, *mismatch);
      cause.outcome = job::Outcome::error;
      cause.proven = true;
      cause.evidence.insert(cause.evidence.begin(), finding.summary);
      for (const job::Place& place : finding.where) add_place(cause, place);
      return cause;
    }
    add_leak(finding, scene, rank);
    add_misuse(finding, scene, rank, thread.call);
    for (const tape::Operation* operation : job::awaited(rank, thread)) {
      if (finding.evidence.size() > kMostLines) break;
      if (const std::string envelope = job::envelope_text(scene.job, rank, *operation); !envelope.empty())
        finding.evidence.push_back(fmt::format("{} {}", call_name(operation->call), envelope));
      add_oversized_send(finding, scene, rank, *operation);
    }
  }
  return finding;
}

}  // namespace ranktape::diagnose
