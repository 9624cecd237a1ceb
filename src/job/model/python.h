// The frames of Python among the native ones.
#pragma once

#include "job/model/job.h"

namespace ranktape::job {

// Those of a list in the rank's texts, innermost first.
std::vector<stacks::Frame> listed_frames(const Job& job, const Rank& rank, TextId list);

// The frames for one of a stack's addresses: the Python frames that it runs, or else its native ones. The
// index after the last address gives the Python frames for which no native frame was found.
std::vector<stacks::Frame> merged_frames_at(const Job& job, const Rank& rank, const tape::RawStack& stack,
                                            size_t index);

}  // namespace ranktape::job
