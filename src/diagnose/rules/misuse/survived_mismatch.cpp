// collective-mismatch: the members of a collective have differed, and none has blocked.
#include "diagnose/rules/misuses.h"

namespace ranktape::diagnose {

void SurvivedMismatch::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  if (!world.has_finalized()) return;
  for (const auto& [mismatch, count] : past_mismatches(world)) {
    const Side& odd = mismatch.sides[0];
    const job::Site site = odd.call.site != 0 ? odd.call.site : mismatch.sides.back().call.site;
    const job::Rank& rank = *world.find((odd.call.site != 0 ? odd : mismatch.sides.back()).ranks[0]);
    Mistake& mistake =
        mistakes.emplace_back(misuse_at(rank, site, SurvivedMismatch{mismatch}, mismatch.culprits, count,
                                        mismatch.is_clear ? Doubt::none : Doubt::tie));
    mistake.time = mismatch.number;
    for (const Side& side : mismatch.sides) append(mistake.explanation.victims, side.ranks);
  }
}

}  // namespace ranktape::diagnose
