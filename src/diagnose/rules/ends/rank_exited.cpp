// rank-exited: a rank left while the others still counted on it.
#include "diagnose/symptom.h"

namespace ranktape::diagnose {

std::optional<Explanation> RankExited::of_end(const AnalyzedWorld& /*world*/, const job::Rank& rank,
                                              const job::End& end) {
  if (end.kind != job::EndKind::exited) return std::nullopt;
  return Explanation{.facts = RankExited{&rank},
                     .culprits = {rank.rank},
                     .doubt = Doubt::none,
                     // It may have been right to give up after an error.
                     .blame = error_before_end(rank) != nullptr ? job::Blame::unknown : job::Blame::program,
                     .is_proven = true,
                     .outcome = job::Outcome::error};
}

}  // namespace ranktape::diagnose
