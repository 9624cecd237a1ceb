#include "diagnose/below.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "job/activity.h"
#include "job/words.h"

namespace ranktape::diagnose {
namespace {

using job::Kind;
using tape::IncidentKind;

constexpr uint64_t kSoonAfter = kSecond;

bool is_failing_call(const Symptom& symptom, uint64_t site) {
  return std::any_of(
      symptom.rank.tape.threads.begin(), symptom.rank.tape.threads.end(), [&](const tape::Thread& thread) {
        const bool has_failed = thread.failure.site == site &&
                                symptom.time - symptom.rank.time_of(thread.failure.time) < kSoonAfter;
        return has_failed || (thread.inside != 0 && thread.call.site == site);
      });
}

// Whether a defect explains the symptom, and if so, whether beyond doubt.
std::optional<bool> link(const Defect& defect, const Symptom& symptom) {
  const uint64_t time = defect.origin->time_of(defect.ticks);
  const bool is_abi = defect.finding.kind == Kind::abi_mismatch;
  if (&symptom.rank == defect.origin) {
    if (is_failing_call(symptom, defect.site)) return !symptom.is_hang();
    const bool is_soon = symptom.is_hang() || symptom.time - time < kSoonAfter;
    const bool is_own_choice =
        symptom.end.kind == job::EndKind::aborted || symptom.end.kind == job::EndKind::exited;
    if (is_abi && is_soon) return symptom.is_fault() && symptom.is_in_library();
    if (is_soon && !is_own_choice && (symptom.is_hang() || symptom.is_in_library())) return false;
    // A dead buffer is some other function's frame by now.
    if (is_soon && defect.writes && defect.target == nullptr && symptom.end.kind == job::EndKind::fault)
      return false;
  }
  if (&symptom.rank != defect.target || symptom.end.kind != job::EndKind::fault) return std::nullopt;
  if (symptom.is_fault() && symptom.address >= defect.low && symptom.address < defect.high) return true;
  return defect.writes || symptom.is_in_library() ? std::optional(false) : std::nullopt;
}

std::optional<Finding> defect_behind(const Defects& defects, const Symptom& symptom) {
  std::optional<Finding> best;
  for (const Defect& defect : defects) {
    const std::optional<bool> is_sure = link(defect, symptom);
    if (!is_sure || (best && (best->proven || !*is_sure))) continue;
    best = defect.finding;
    best->proven = *is_sure;
  }
  return best;
}

// The order is that of the kinds, but what is certain comes before what is only circumstance.
std::optional<Finding> cause_of(const Defects& defects, const Symptom& symptom) {
  std::optional<Finding> defect = defect_behind(defects, symptom);
  std::optional<Finding> likely;
  for (const auto explain :
       {resource_limit, unloaded_library, symbol_clash, shm_exhausted, segment_gone, buffer_released}) {
    std::optional<Finding> cause = explain(symptom);
    if (cause && cause->proven) return cause;
    if (!likely) likely = std::move(cause);
  }
  if (defect) return defect;
  // An address that has gone is more often a buffer than a library.
  if (likely && likely->kind == Kind::unloaded_library)
    if (std::optional<Finding> buffer = buffer_released(symptom)) return buffer;
  return likely ? likely : unusable_transport(symptom);
}

// The cause keeps what the user saw.
Finding joined(Finding cause, const Symptom& symptom) {
  const Finding& plain = symptom.plain;
  cause.outcome = plain.outcome;
  cause.proven = cause.proven && !symptom.is_hang();
  cause.victims = plain.victims;
  cause.victims.insert(cause.victims.end(), plain.culprits.begin(), plain.culprits.end());
  cause.victims = *make_set(std::move(cause.victims));
  cause.evidence.insert(cause.evidence.begin(), "how it showed: " + plain.summary);
  add_ucx_evidence(cause, symptom);
  // One place is kept for the symptom.
  if (!plain.where.empty() && cause.where.size() > 3) cause.where.resize(3);
  for (const job::Place& place : plain.where) add_place(cause, place);
  return cause;
}

bool is_same_place(const Finding& a, const Finding& b) {
  if (a.kind != b.kind) return false;
  if (a.where.empty() || b.where.empty()) return a.where.empty() == b.where.empty();
  return std::tie(a.where[0].function, a.where[0].file, a.where[0].line) ==
         std::tie(b.where[0].function, b.where[0].file, b.where[0].line);
}

}  // namespace

Symptom::Symptom(const Scene& whole, const job::Rank& victim, const Finding& looks)
    : scene(whole),
      rank(victim),
      plain(looks),
      end(is_hang() ? job::End{} : job::end_of(victim)),
      time(is_hang() ? victim.seen() - job::quiet_ns(victim) : end.time),
      has_address(end.kind == job::EndKind::fault && victim.tape.ending.code > 0 &&
                  victim.tape.ending.code != SI_KERNEL && (end.signal == SIGSEGV || end.signal == SIGBUS)),
      address(has_address ? victim.tape.ending.address : 0) {
  if (end.has_ending()) frames = scene.job.frames(rank, rank.whole().view.ending_stack);
}

bool Symptom::is_in_library() const {
  for (const stacks::Frame& frame : frames)
    if (frame.origin != stacks::Origin::system) return frame.origin == stacks::Origin::runtime;
  return end.has_ending() && rank.tape.ending.call != tape::Call::none;
}

bool Symptom::follows(const tape::Incident& incident) const {
  const uint64_t latest = rank.time_of(incident.latest);
  // The program has seen such a failure itself, or it struck between its calls.
  if (incident.call == tape::Call::none || tape::is_transport(incident.call))
    return latest + kSoonAfter > time;
  for (const tape::Thread& thread : rank.tape.threads) {
    if (thread.inside != 0 && thread.of_runtime == 0 && incident.latest >= thread.call.since) return true;
    if (thread.failure.site == incident.site && rank.time_of(thread.failure.time) + kSoonAfter > time)
      return true;
  }
  return std::any_of(rank.tape.requests.begin(), rank.tape.requests.end(), [&](const tape::Request& request) {
    return request.operation.site == incident.site && request.operation.since <= incident.latest;
  });
}

std::vector<const tape::Incident*> Symptom::incidents(IncidentKind kind) const {
  std::vector<const tape::Incident*> found;
  for (const tape::Incident& incident : rank.tape.incidents)
    if (incident.kind == kind && follows(incident)) found.push_back(&incident);
  std::sort(found.begin(), found.end(), [](auto* a, auto* b) { return a->time < b->time; });
  return found;
}

std::string during_text(const Scene& scene, const job::Rank& rank, const tape::Incident& incident) {
  const std::string at = job::at_text(job::place_of_site(scene.job, rank, incident.site));
  return incident.call != tape::Call::none ? fmt::format(" in {}{}", call_name(incident.call), at) : at;
}

std::string ucx_status_text(uint64_t status) {
  constexpr std::array kNames = {"NO_MESSAGE",
                                 "NO_RESOURCE",
                                 "IO_ERROR",
                                 "NO_MEMORY",
                                 "INVALID_PARAM",
                                 "UNREACHABLE",
                                 "INVALID_ADDR",
                                 "NOT_IMPLEMENTED",
                                 "MESSAGE_TRUNCATED",
                                 "NO_PROGRESS",
                                 "BUFFER_TOO_SMALL",
                                 "NO_ELEM",
                                 "SOME_CONNECTS_FAILED",
                                 "NO_DEVICE",
                                 "BUSY",
                                 "CANCELED",
                                 "SHMEM_SEGMENT",
                                 "ALREADY_EXISTS",
                                 "OUT_OF_RANGE",
                                 "TIMED_OUT",
                                 "EXCEEDS_LIMIT",
                                 "UNSUPPORTED",
                                 "REJECTED",
                                 "NOT_CONNECTED",
                                 "CONNECTION_RESET"};
  if (~status < kNames.size()) return fmt::format("UCS_ERR_{}", kNames[~status]);
  return static_cast<int64_t>(status) == -80 ? "UCS_ERR_ENDPOINT_TIMEOUT"
                                             : fmt::format("status {}", static_cast<int64_t>(status));
}

void add_ucx_evidence(Finding& finding, const Symptom& symptom) {
  constexpr size_t kMostEach = 4;
  const job::Rank& rank = symptom.rank;
  for (const IncidentKind kind :
       {IncidentKind::ucx_failure, IncidentKind::endpoint_error, IncidentKind::log}) {
    const std::vector<const tape::Incident*> incidents = symptom.incidents(kind);
    for (const tape::Incident* incident : std::span(incidents).first(std::min(incidents.size(), kMostEach))) {
      const std::string_view text = rank.text_at(incident->text);
      const job::Rank* peer = symptom.scene.peers.of_worker(incident->values[1]);
      const std::string towards = peer != nullptr ? fmt::format(" to rank {}", peer->rank) : "";
      const std::string status = ucx_status_text(incident->values[0]);
      std::string line =
          kind == IncidentKind::log
              ? fmt::format("{} on rank {}: {}",
                            incident->layer == tape::Layer::verbs ? "the adapter reported" : "UCX said",
                            rank.rank, text)
          : kind == IncidentKind::ucx_failure
              ? fmt::format("{}{} returned {} on rank {}", text, towards, status, rank.rank)
              : fmt::format("rank {}'s endpoint{} reported {}", rank.rank, towards, status);
      if (incident->count > 1) line += fmt::format(" ({} times)", incident->count);
      // A fatal line repeats the error before it, behind a file name.
      const auto repeats = [&](const std::string& told) {
        return told == line ||
               (told.starts_with("UCX said") && line.ends_with(told.substr(told.find(": ") + 2)));
      };
      if (std::none_of(finding.evidence.begin(), finding.evidence.end(), repeats))
        finding.evidence.push_back(line);
    }
  }
}

Defects find_defects(const Scene& scene) {
  Defects defects;
  for (const job::Rank& rank : scene.world.ranks) {
    add_abi_mismatches(scene, rank, defects);
    add_bad_accesses(scene, rank, defects);
    add_dead_buffers(scene, rank, defects);
  }
  std::stable_sort(defects.begin(), defects.end(), [](const Defect& a, const Defect& b) {
    return std::pair(a.finding.kind, a.origin->time_of(a.ticks)) <
           std::pair(b.finding.kind, b.origin->time_of(b.ticks));
  });
  return defects;
}

Finding explain_end(const Scene& scene, const Defects& defects, const job::Rank& rank, Finding plain) {
  if (plain.kind != Kind::signal && plain.kind != Kind::library_error && plain.kind != Kind::rank_exited)
    return plain;
  const Symptom symptom(scene, rank, plain);
  std::optional<Finding> cause = cause_of(defects, symptom);
  // What ran out on one rank often fails another first.
  for (const job::Rank& other : scene.world.ranks) {
    if (cause || !symptom.is_in_library() || &other == &rank || other.tape.incidents.empty()) continue;
    Finding waiting{.outcome = job::Outcome::hang};
    const Symptom theirs(scene, other, waiting);
    cause = resource_limit(theirs);
    if (!cause) cause = shm_exhausted(theirs);
    if (cause) cause->proven = false;
  }
  if (std::optional<Finding> difference =
          !cause || cause->kind == Kind::configuration ? differing_ranks(symptom) : std::nullopt)
    cause = std::move(difference);
  if (cause) return joined(std::move(*cause), symptom);
  Finding told = plain;
  add_ucx_evidence(told, symptom);
  return told;
}

Finding explain_hang(const Scene& scene, const Defects& defects, Finding plain) {
  if (plain.kind != Kind::stall && plain.kind != Kind::flush_stalled && plain.kind != Kind::wait_unsatisfied)
    return plain;
  Finding told = plain;
  std::vector<int32_t> involved = plain.culprits;
  involved.insert(involved.end(), plain.victims.begin(), plain.victims.end());
  for (const int32_t number : involved) {
    const job::Rank* rank = scene.world.find(number);
    if (rank == nullptr) continue;
    const Symptom symptom(scene, *rank, plain);
    std::optional<Finding> cause =
        plain.kind == Kind::stall ? cause_of(defects, symptom) : resource_limit(symptom);
    if (!cause && plain.kind != Kind::stall) cause = defect_behind(defects, symptom);
    if (!cause && plain.kind == Kind::stall && number == involved.back()) cause = differing_ranks(symptom);
    if (cause) return joined(std::move(*cause), symptom);
    if (told.evidence.size() < 2 * kMostLines) add_ucx_evidence(told, symptom);
  }
  return told;
}

std::vector<Finding> warnings_of(const Defects& defects, std::span<const Finding> errors) {
  std::vector<Finding> warnings;
  for (const Defect& defect : defects) {
    const auto is_same = [&](const Finding& other) { return is_same_place(other, defect.finding); };
    if (std::any_of(errors.begin(), errors.end(), is_same)) continue;
    const auto same = std::find_if(warnings.begin(), warnings.end(), is_same);
    Finding& warning = same != warnings.end() ? *same : warnings.emplace_back(defect.finding);
    warning.outcome = job::Outcome::healthy;
    warning.culprits.push_back(defect.finding.culprits[0]);
  }
  for (Finding& warning : warnings) {
    warning.culprits = *make_set(std::move(warning.culprits));
    if (warning.culprits.size() > 1)
      warning.evidence.push_back(fmt::format("this happened on {}", ranks_text(warning.culprits)));
  }
  return warnings;
}

}  // namespace ranktape::diagnose
