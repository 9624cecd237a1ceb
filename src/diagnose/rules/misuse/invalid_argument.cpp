// invalid-argument: the standard forbids what the library has accepted.
#include "diagnose/rules/misuses.h"

namespace ranktape::diagnose {

void InvalidArgument::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  for_each_seen(
      world, tape::Misuse::unsuitable_reduction, tape::Misuse::request_in_use, [&](const SeenMisuse& seen) {
        // The others are noted only once the call has succeeded.
        const bool may_be_refused = seen.misuse().sort == tape::Misuse::request_in_use;
        mistakes.push_back(mistake_of(seen, InvalidArgument{seen},
                                      may_be_refused ? Mistake::Harm::refusal : Mistake::Harm::none));
      });
}

}  // namespace ranktape::diagnose
