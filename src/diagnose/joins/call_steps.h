// Turns the events of one rank into steps.
#pragma once

#include "diagnose/joins/recent_calls.h"

namespace ranktape::diagnose {

// The latest `most` or fewer, back to a gap in the history or a call that failed.
std::vector<Step> steps_in_history(const job::Job& job, const job::Rank& rank, size_t most);

}  // namespace ranktape::diagnose
