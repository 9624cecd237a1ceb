// exception: a rank's script of Python has ended with an exception that nothing caught.
#include <cstring>

#include "diagnose/symptom.h"
#include "job/model/python.h"

namespace ranktape::diagnose {
namespace {

using Raised = Exception::Raised;

bool names(const Explanation& finding, int32_t rank) {
  return std::ranges::count(finding.culprits, rank) != 0 || std::ranges::count(finding.alike, rank) != 0 ||
         (finding.symptom && names(*finding.symptom, rank));
}

// The earliest first. A script that has made no call may be a helper of the rank, whose failure is expected.
// It counts only where the search among the ends has taken it for the rank.
std::vector<Raised> all_raised(const AnalyzedWorld& world, const Explanation* first_finding) {
  const job::Time stop = world.job.manifest.stop_time_ns;
  std::vector<Raised> all;
  for (const job::Rank& rank : world.ranks)
    for (const job::Incident& incident : rank.incidents)
      if (const auto* one = incident.as<job::PythonException>(); one != nullptr &&
                                                                 one->link == tape::ExceptionLink::uncaught &&
                                                                 (stop == 0 || incident.first < stop))
        all.push_back({&rank, one, incident.first});
  std::ranges::stable_sort(all, {}, &Raised::time);
  all.erase(all.begin(), std::ranges::find_if(all, [&](const Raised& one) {
              return one.rank->has_called ||
                     (first_finding != nullptr && names(*first_finding, one.rank->rank));
            }));
  return all;
}

// A library that waits with a time limit, or loses a connection, raises on the rank that is the victim.
bool tells_of_peer(std::string_view classes, std::string_view message) {
  const std::string text(message);
  return tape::has_class(classes, "TimeoutError") || tape::has_class(classes, "ConnectionError") ||
         std::ranges::any_of(std::array{"timed out", "timeout", "by peer"},
                             [&](const char* words) { return strcasestr(text.c_str(), words) != nullptr; });
}

Exception::Sort sort_of(std::string_view classes, std::string_view message) {
  if (tape::has_class(classes, "mpi4py.MPI.Exception")) return Exception::Sort::of_mpi;
  if (tells_of_peer(classes, message)) return Exception::Sort::of_peer;
  if (tape::has_class(classes, "ImportError")) return Exception::Sort::of_import;
  if (tape::has_class(classes, "MemoryError")) return Exception::Sort::of_memory;
  return tape::has_class(classes, "OSError") ? Exception::Sort::of_system : Exception::Sort::plain;
}

// An installed package may raise because of its arguments, its own bug or the machine.
bool is_programs_fault(const job::Job& job, const Exception& facts) {
  const auto& [rank, exception, time] = facts.first;
  if (facts.sort == Exception::Sort::of_mpi) return tells_of_arguments(job.text(*rank, exception->message));
  const std::vector<stacks::Frame> frames = job::listed_frames(job, *rank, exception->traceback);
  return facts.sort == Exception::Sort::plain && !frames.empty() && frames[0].origin == stacks::Origin::user;
}

}  // namespace

std::optional<Explanation> Exception::before_all(const AnalyzedWorld& world,
                                                 const Explanation* first_finding) {
  const std::vector<Raised> all = all_raised(world, first_finding);
  if (all.empty()) return std::nullopt;
  const Raised& first = all[0];
  // What was raised after another rank had gone is an effect of that.
  if (std::ranges::any_of(world.ranks, [&](const job::Rank& rank) {
        return first_finding != nullptr && rank.end.is_untimely() &&
               rank.end.kind != job::EndKind::vanished && rank.end.time < first.time && &rank != first.rank;
      }))
    return std::nullopt;

  const job::Job& job = world.job;
  Exception facts{first, sort_of(job.text(*first.rank, first.exception->classes),
                                 job.text(*first.rank, first.exception->message))};
  Ranks alike;
  for (const Raised& other : std::span(all).subspan(1)) {
    if (other.exception->origin == first.exception->origin) {
      alike.push_back(other.rank->rank);
    } else {
      facts.others.push_back(other);
    }
  }
  facts.alike = sorted(std::move(alike));
  // The script's own sys.excepthook may have exited with success, or a wrapper may have ignored its status.
  const bool is_excused = job.manifest.status == 0 && first.rank->end.kind != job::EndKind::aborted &&
                          (first.rank->end.kind == job::EndKind::completed || !first.rank->has_called);
  return Explanation{.facts = facts,
                     .culprits = {first.rank->rank},
                     .doubt = facts.sort == Sort::of_peer ? Doubt::circumstantial : Doubt::none,
                     .blame = is_programs_fault(job, facts) ? job::Blame::program : job::Blame::unknown,
                     .is_proven = true,
                     .outcome = is_excused ? job::Outcome::healthy : job::Outcome::error};
}

}  // namespace ranktape::diagnose
