#include "report/wording/finding.h"

#include "report/wording/exchanges.h"
#include "report/wording/fabric.h"
#include "report/wording/sides.h"

namespace ranktape::report {
namespace {

void word(Writer& /*out*/, std::monostate /*none*/) {}

std::string_view doubt_text(diagnose::Doubt doubt) {
  using diagnose::Doubt;
  switch (doubt) {
    case Doubt::none: break;
    case Doubt::circumstantial: return "the evidence points this way, but does not rule out others";
    case Doubt::tie: return "the sides disagree, and none has a clear majority";
    case Doubt::wildcard:
      return "with a wait for any of several ranks or messages, the mistake may lie elsewhere";
    case Doubt::longer_cycle: return "other ranks are in the same cycle of waits";
    case Doubt::crossed: return "either side may be the one in the wrong call";
    case Doubt::unseen_write: return "a write that was never made leaves no record";
    case Doubt::busy_peer: return "the ranks that are waited for are still at work, or were not seen";
    case Doubt::order_of_deaths: return "it is not sure which rank died first";
    case Doubt::inside_library: return "the library may have been at work for another rank";
    case Doubt::unexplained: return "nothing recorded shows a cause";
  }
  return "";
}

void add_complaints(Writer& out) {
  std::vector<std::string_view> logged;
  for (const auto& [rank, incident] : out.found.complaints) {
    const auto towards = [&](job::PeerId id) {
      const job::Rank* peer = out.world.peers.with_id(id);
      return peer != nullptr ? fmt::format(" to rank {}", peer->rank) : "";
    };
    std::string line;
    if (const auto* failure = incident->as<job::UcxFailure>()) {
      line = fmt::format("{}{} returned {} on rank {}", out.job.text(*rank, failure->function),
                         towards(failure->peer), status_text(failure->status), rank->rank);
    } else if (const auto* error = incident->as<job::EndpointError>()) {
      line = fmt::format("rank {}'s endpoint{} reported {}", rank->rank, towards(error->peer),
                         status_text(error->status));
    } else if (const auto* of_fabric = incident->as<job::FabricFailure>()) {
      line = fmt::format("{} on rank {}{}", fabric_failure_text(out.job, *rank, *of_fabric), rank->rank,
                         of_fabric->peer != 0 ? ", for a request" + towards(of_fabric->peer) : "");
    } else if (const auto* log = incident->as<job::LogLine>()) {
      const std::string_view text = out.job.text(*rank, log->text);
      // The summary of an error has the library's message, unless that was too long.
      constexpr size_t kEnding = 24;
      const std::string_view ending = text.substr(text.size() - std::min(text.size(), kEnding));
      if (incident->layer == tape::Layer::mpi && (out.finding.summary.find(ending) != std::string::npos ||
                                                  rank->end.message.find(ending) != std::string::npos))
        continue;
      // A fatal line repeats the error before it, behind a file name.
      if (std::ranges::any_of(logged, [&](std::string_view earlier) { return text.ends_with(earlier); }))
        continue;
      logged.push_back(text);
      line = fmt::format("{} on rank {}: {}",
                         incident->layer == tape::Layer::verbs ? "the adapter reported"
                         : incident->layer == tape::Layer::mpi ? "MPI said"
                         : incident->layer == tape::Layer::ofi ? "libfabric said"
                                                               : "UCX said",
                         rank->rank, text);
    }
    if (incident->count > 1) line += fmt::format(" ({} times)", incident->count);
    if (std::ranges::find(out.finding.evidence, line) == out.finding.evidence.end())
      out.add_evidence("{}", line);
  }
}

// The cause keeps what the user saw, and one of its places.
void add_symptom(Writer& out, const job::Finding& symptom) {
  std::vector<std::string>& evidence = out.finding.evidence;
  evidence.insert(evidence.begin(), "how it showed: " + symptom.summary);
  if (!symptom.where.empty() && out.finding.where.size() > 3) out.finding.where.resize(3);
  for (const job::Place& place : symptom.where) out.add_place(place);
}

// Without --strict a rank checks the arguments of only some calls, and the replay covers only recent ones.
bool is_count_whole(const Writer& out) {
  return out.found
      .is<diagnose::Leak, diagnose::LeftoverMessage, diagnose::EpochError, diagnose::SmallBuffer>();
}

void add_repeats(Writer& out) {
  const diagnose::Explanation& found = out.found;
  for (const diagnose::Explanation& other : found.related)
    out.add_evidence("also: {}", finding_of(out.world, other).summary);
  if (found.times > 1 && !found.is_error() &&
      (!found.alike.empty() || !found.is<diagnose::Leak, diagnose::LeftoverMessage>())) {
    out.add_evidence("this happened {}{} times{}", is_count_whole(out) ? "" : "at least ", found.times,
                     found.alike.empty() ? "" : " in all, on " + ranks_text(found.alike));
  } else if (!found.alike.empty()) {
    const std::string ranks = ranks_text(found.alike);
    if (!found.is_error()) {
      out.add_evidence("this happened on {}", ranks);
    } else if (found.outcome == job::Outcome::hang) {
      out.add_evidence("the same has happened to {}, at the same line", ranks);
    } else {
      out.add_evidence("{} then ended in the same way, at the same place", ranks);
    }
  }
  if (!found.crashed_after.empty())
    out.add_evidence("{} then crashed inside the library", ranks_text(found.crashed_after));
}

// A collective that the program reaches by different lines is its own doing, whichever library makes it.
bool is_in_library(const diagnose::Explanation& found, const std::vector<job::Place>& places) {
  return found.times != 0 && !found.is_error() && !places.empty() &&
         (places.size() == 1 || !found.is<diagnose::SurvivedMismatch>()) &&
         std::ranges::all_of(places,
                             [](const job::Place& place) { return !place.is_own || !place.callee.empty(); });
}

}  // namespace

job::Finding finding_of(const diagnose::AnalyzedWorld& world, const diagnose::Explanation& explanation) {
  Writer out(world, explanation);
  out.finding = {.kind = std::string(explanation.kind()),
                 .outcome = explanation.outcome,
                 .proven = explanation.is_proven,
                 .culprits_proven = explanation.doubt == diagnose::Doubt::none,
                 .blame = explanation.blame,
                 .world = world.index,
                 .culprits = explanation.culprits,
                 .victims = explanation.victims,
                 .is_slowness = explanation.is<diagnose::SharedProcessor, diagnose::SlowRank,
                                               diagnose::SlowLink, diagnose::SlowTransport>()};
  std::visit([&](const auto& facts) { word(out, facts); }, explanation.facts);
  if (!explanation.symptom) add_parting_of_stacks(out);
  add_strictness(out);
  out.finding.is_in_library = is_in_library(explanation, out.finding.where);
  if (out.finding.is_in_library) {
    out.finding.blame = job::Blame::unknown;
    out.add_evidence(
        "a library made these calls, so the defect is its own, unless the program has left out one of its "
        "functions");
  }
  if (explanation.symptom) add_symptom(out, finding_of(world, *explanation.symptom));
  add_complaints(out);
  if (explanation.inquiry) word(out, *explanation.inquiry);
  add_repeats(out);
  if (!out.finding.culprits_proven && !explanation.culprits.empty())
    out.add_evidence("who is at fault is a guess: {}", doubt_text(explanation.doubt));
  return std::move(out.finding);
}

}  // namespace ranktape::report
