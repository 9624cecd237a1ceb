// rank-exited: a rank left while the others still counted on it, or finalized and exited with a failing
// status.
#include "diagnose/symptom.h"

namespace ranktape::diagnose {

std::optional<Explanation> RankExited::of_end(const AnalyzedWorld& /*world*/, const job::Rank& rank,
                                              const job::End& end) {
  const bool has_failed_in_order = end.kind == job::EndKind::completed && end.status != 0;
  if (end.kind != job::EndKind::exited && !has_failed_in_order) return std::nullopt;
  return Explanation{.facts = RankExited{&rank},
                     .culprits = {rank.rank},
                     .doubt = Doubt::none,
                     // It may have been right to give up after an error, or on bad input.
                     .blame = has_failed_in_order || error_before_end(rank) != nullptr ? job::Blame::unknown
                                                                                       : job::Blame::program,
                     .is_proven = true,
                     .outcome = job::Outcome::error};
}

}  // namespace ranktape::diagnose
