#include "diagnose/search/exceptions.h"

#include "diagnose/search/causes.h"

namespace ranktape::diagnose {
namespace {

Ranks ranks_that_raised(const Exception& facts) {
  Ranks ranks = facts.alike;
  ranks.push_back(facts.first.rank->rank);
  for (const Exception::Raised& other : facts.others) ranks.push_back(other.rank->rank);
  return sorted(std::move(ranks));
}

// Other ranks can be in a deadlock or crash by themselves. All else follows from a rank that has stopped
// taking part.
bool follows_exception(const Explanation& finding, const Ranks& raisers) {
  if (!finding.is_error()) return false;
  const bool can_stand_alone =
      finding.is<Deadlock, StackOverflow>() ||
      (finding.is<Signal>() && std::get<Signal>(finding.facts).rank->end.call == tape::Call::none);
  return !can_stand_alone || std::ranges::any_of(finding.culprits, [&](int32_t rank) {
    return std::ranges::binary_search(raisers, rank);
  });
}

}  // namespace

void add_exception(const AnalyzedWorld& world, std::vector<Explanation>& findings) {
  std::optional<Explanation> found =
      Exception::before_all(world, findings.empty() ? nullptr : findings.data());
  if (!found) return;
  const Ranks raisers = ranks_that_raised(std::get<Exception>(found->facts));
  // A call may have failed for a reason that is on record, and the exception is only how that showed.
  if (!findings.empty() && findings[0].symptom && findings[0].is_proven && findings[0].row() < found->row() &&
      std::get<Exception>(found->facts).sort != Exception::Sort::plain) {
    findings[0].symptom = std::make_shared<const Explanation>(std::move(*found));
    return;
  }
  const auto effects = std::stable_partition(findings.begin(), findings.end(), [&](const Explanation& one) {
    return !follows_exception(one, raisers);
  });
  if (effects != findings.end() && found->is_error()) {
    // A job is ended for a proven hang, so the finding is only as sure as its hang is.
    found->is_proven = effects->is_proven || effects->outcome != job::Outcome::hang;
    found = with_symptom(std::move(*found), std::move(*effects));
    for (auto other = effects + 1; other != findings.end(); ++other) {
      append(found->victims, other->culprits);
      append(found->victims, other->victims);
    }
    std::erase_if(found->victims, [&](int32_t rank) { return std::ranges::binary_search(raisers, rank); });
  }
  findings.erase(effects, findings.end());
  findings.insert(findings.begin(), std::move(*found));
}

}  // namespace ranktape::diagnose
