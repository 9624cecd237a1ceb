// From the roots of the wait-for graph to one explanation for each cause.
#pragma once

#include "diagnose/explanation.h"

namespace ranktape::diagnose {

// Of the waits that are proven never to end, or have lasted `threshold_ns`. The most important comes first.
std::vector<Explanation> find_hangs(const AnalyzedWorld& world, uint64_t threshold_ns);

// In merge.cpp: leaves one for each cause, the most important first. `victims` holds each one's roots.
std::vector<Explanation> merge_hangs(const AnalyzedWorld& world, std::vector<Explanation> all);

}  // namespace ranktape::diagnose
