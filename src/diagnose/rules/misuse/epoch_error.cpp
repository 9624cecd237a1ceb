// epoch-error: a one-sided call that the epochs of its window do not allow, or an epoch that is left open.
#include "diagnose/rules/misuses.h"

namespace ranktape::diagnose {

void EpochError::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  for_each_seen(world, tape::Misuse::access_outside_epoch, tape::Misuse::accesses_unfenced,
                [&](const SeenMisuse& seen) {
                  mistakes.push_back(mistake_of(seen, EpochError{seen}, Mistake::Harm::refusal));
                });
}

}  // namespace ranktape::diagnose
