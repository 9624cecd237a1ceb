// What the wording of every kind of finding has at hand: the finding that it fills in, and phrases about
// ranks and their waits.
#pragma once

#include <fmt/format.h>

#include "diagnose/explanation.h"
#include "report/wording/terms.h"

namespace ranktape::report {

// Lists in evidence stop after this many entries.
inline constexpr size_t kMostLines = 8;

template <typename Entry>
std::span<const Entry> first_few(const std::vector<Entry>& all, size_t most = kMostLines) {
  return std::span(all).first(std::min(all.size(), most));
}

class Writer {
 public:
  Writer(const diagnose::AnalyzedWorld& analyzed, const diagnose::Explanation& explanation)
      : world(analyzed), job(analyzed.job), found(explanation) {}

  // Adds to the summary.
  template <typename... Values>
  void say(fmt::format_string<Values...> format, Values&&... values) {
    finding.summary += fmt::format(format, std::forward<Values>(values)...);
  }
  template <typename... Values>
  void add_evidence(fmt::format_string<Values...> format, Values&&... values) {
    finding.evidence.push_back(fmt::format(format, std::forward<Values>(values)...));
  }
  // Replaces any earlier advice.
  template <typename... Values>
  void advise(fmt::format_string<Values...> format, Values&&... values) {
    finding.advice = fmt::format(format, std::forward<Values>(values)...);
  }

  // These add to `where` what is known and new, while there is room. The culprit's place goes first.
  void add_place(const std::optional<job::Place>& place);
  void add_site(const job::Rank& rank, job::Site site) { add_place(job::place_of_site(job, rank, site)); }
  void add_place_of_rank(int32_t rank);
  // The wait, and then where its operation was posted.
  void add_places(const diagnose::WaitEdge& edge);
  // Those on the stack at a rank's end, and then its call.
  void add_end_places(const job::Rank& rank);
  // A line for each of the rank's threads that waits for a mutex, or for another to end.
  void add_thread_waits(const job::Rank& rank);

  std::string moment(job::Time time, bool is_estimate = false) const {
    return moment_text(job, time, is_estimate);
  }
  std::string since(const job::Operation& operation) const {
    return moment(operation.since, operation.is_since_estimated);
  }
  // " (app.c:71)", or nothing.
  std::string at(const job::Rank& rank, job::Site site) const {
    return at_text(job::place_of_site(job, rank, site));
  }
  // "MPI_Send (app.c:9)", or the function of a library that made this call.
  std::string call(tape::Call name, const job::Rank& rank, job::Site site) const {
    return call_text(name, job::place_of_site(job, rank, site));
  }
  // The same as at(), for the first place that was added.
  std::string at_first_place() const;
  // " in MPI_Send (app.c:9)"
  std::string during(const job::Rank& rank, const job::Incident& incident) const;
  // "has waited 60 s in MPI_Recv (app.c:12)"
  std::string waited(const diagnose::Wait& wait) const;
  // "rank 0 waits in MPI_Wait (app.c:14) for a message from rank 1, tag 7, ...; posted by MPI_Irecv
  // (app.c:12)"
  std::string edge_text(const diagnose::WaitEdge& edge) const;
  // "is in MPI_Barrier (app.c:74)", "is outside MPI, asleep in read, called from load (app.c:9)", ...
  std::string doing(int32_t rank) const;
  // "asleep in read on socket:[71]", or nothing for a thread that is in no known system call.
  std::string sleep_text(const job::Rank& rank, int32_t tid) const;
  // The frames at a rank's end. A jump to what is not code has none worth naming but its caller's.
  std::vector<stacks::Frame> end_frames(const job::Rank& rank) const;

  const diagnose::AnalyzedWorld& world;
  const job::Job& job;
  const diagnose::Explanation& found;
  job::Finding finding;
};

// Each kind has one of these, in a file of this folder whose first line names it. It gives the summary,
// evidence, places and advice.
#define RANKTAPE_DECLARE_WORDING(Type, name) void word(Writer& out, const diagnose::Type& facts);
RANKTAPE_KINDS(RANKTAPE_DECLARE_WORDING)

// In remote_access.cpp: what lies behind several kinds.
void word(Writer& out, const diagnose::BadAccess& bad);
void word(Writer& out, const diagnose::AsymmetricArgument& bad);
void word(Writer& out, const diagnose::FailedRequest& failed);
// "QP 0x11 of rank 0 -> QP 0x12 of rank 1 (rc/mlx5_0)"
std::string connection_text(const diagnose::Connection& connection);

// In divergence.cpp
void word(Writer& out, const diagnose::Divergence& facts);

// In inquiry.cpp: adds to the evidence of any kind, and replaces the advice where a library is suspected.
void word(Writer& out, const diagnose::Inquiry& inquiry);

// In refusals.cpp
void word(Writer& out, const diagnose::Configuration::Refusal& refusal);
void word_shortage(Writer& out, const diagnose::SystemFailure& failure);
void word_wall(Writer& out, const job::Rank& rank, const diagnose::Barrier& wall);
// "open of /tmp/lock"
std::string system_call_text(const diagnose::SystemFailure& failure);
// "ranks 2,3 (on node1)"
std::string ranks_with_hosts_text(const diagnose::AnalyzedWorld& world, const diagnose::Ranks& ranks);

// In ends.cpp: "at 1.204 s, pid 71 on node3", and the call that the rank was in or had made last.
void add_time_of_end(Writer& out, const job::Rank& rank);
void add_last_call(Writer& out, const job::Rank& rank);
// A library's message about an error.
std::string one_line(std::string_view message);

}  // namespace ranktape::report
