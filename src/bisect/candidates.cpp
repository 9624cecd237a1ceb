#include "bisect/candidates.h"

#include <algorithm>

#include "base/parse.h"

namespace ranktape::bisect {
namespace {

std::string joined(const Changes& changes, std::string Change::*text, std::string_view separator) {
  std::string all;
  for (const Change& change : changes)
    if (!contains(all, change.*text)) all.append(all.empty() ? "" : separator).append(change.*text);
  return all;
}

bool changes_nothing(const Evidence& evidence, const Change& change) {
  return std::ranges::all_of(change.settings, [&](const auto& setting) {
    return evidence.setting(setting.first) == setting.second.value_or("");
  });
}

}  // namespace

job::Settings Candidate::settings() const {
  job::Settings all;
  for (const Change& change : changes)
    for (const auto& [name, value] : change.settings) all[name] = value;
  return all;
}

Cost Candidate::cost() const {
  Cost most = Cost::none;
  for (const Change& change : changes) most = std::max(most, change.cost);
  return most;
}

std::string Candidate::what() const { return joined(changes, &Change::what, " and "); }

std::string Candidate::loss() const { return joined(changes, &Change::loss, " "); }

bool may_be_hidden_by_buffering(const Evidence& evidence) {
  const job::Finding& finding = evidence.finding;
  if (finding.kind == "deadlock" || finding.kind == "collective-mismatch") return true;
  return finding.outcome == job::Outcome::hang && evidence.is_blocked_in_send &&
         (finding.blame == job::Blame::program || finding.kind == "unmatched-message" ||
          finding.kind == "rank-outside");
}

bool is_programs_for_sure(const Evidence& evidence) {
  const job::Finding& finding = evidence.finding;
  if (finding.blame != job::Blame::program || !finding.proven) return false;
  if (finding.outcome == job::Outcome::hang) return true;
  // What ranks do to each other while they start is the library's doing.
  if (evidence.is_starting()) return false;
  // A program also gives up of its own accord when a library has handed it a wrong result.
  const bool has_aborted = std::ranges::any_of(
      evidence.calls, [](tape::Call call) { return tape::role(call) == tape::Role::abort; });
  const bool gave_up = has_aborted || finding.kind == "rank-exited" || finding.kind == "exception" ||
                       (finding.kind == "signal" && contains(finding.summary, "SIGABRT"));
  return finding.culprits_proven && !gave_up;
}

std::vector<Candidate> candidates_for(const Evidence& evidence) {
  Changes changes;
  for (const auto add : {add_defaults, add_interfaces, add_open_mpi, add_mpich, add_ucx, add_libfabric})
    add(evidence, changes);
  std::stable_sort(changes.begin(), changes.end(), [](const Change& a, const Change& b) {
    return std::pair(a.tie, a.cost) < std::pair(b.tie, b.cost);
  });
  const bool shuns_buffering = may_be_hidden_by_buffering(evidence);
  std::vector<Candidate> candidates;
  Candidate all_defaults;
  size_t after_defaults = 0;
  std::set<job::Settings> seen;
  for (const Change& change : changes) {
    if ((shuns_buffering && change.may_buffer) || changes_nothing(evidence, change) ||
        !seen.insert(change.settings).second)
      continue;
    candidates.push_back({{change}});
    if (!change.is_put_back) continue;
    all_defaults.changes.push_back(change);
    after_defaults = candidates.size();
  }
  if (all_defaults.changes.size() > 1)
    candidates.insert(candidates.begin() + static_cast<ptrdiff_t>(after_defaults), std::move(all_defaults));
  return candidates;
}

Variables parse_parameter_file(std::string_view text) {
  Variables settings;
  for (const std::string& whole : split(text, '\n')) {
    const std::string_view line = trimmed(std::string_view(whole).substr(0, whole.find('#')));
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos || line.starts_with('-')) continue;
    settings["OMPI_MCA_" + std::string(trimmed(line.substr(0, equals)))] = trimmed(line.substr(equals + 1));
  }
  return settings;
}

}  // namespace ranktape::bisect
