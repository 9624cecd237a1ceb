// out-of-bounds: a call is told that a block from malloc() is larger than it is.
#include "diagnose/rules/misuses.h"

namespace ranktape::diagnose {

void SmallBuffer::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  for_each_seen(world, tape::Misuse::buffer_too_small, tape::Misuse::buffer_too_small,
                [&](const SeenMisuse& seen) {
                  mistakes.push_back(mistake_of(seen, SmallBuffer{seen}, Mistake::Harm::bad_write));
                });
}

}  // namespace ranktape::diagnose
