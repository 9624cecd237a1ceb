// Puts an uncaught exception before the hangs and ends that came of it.
#pragma once

#include "diagnose/explanation.h"

namespace ranktape::diagnose {

// `findings` are those of the world so far, the most important first.
void add_exception(const AnalyzedWorld& world, std::vector<Explanation>& findings);

}  // namespace ranktape::diagnose
