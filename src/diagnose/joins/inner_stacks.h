// The frames inside MPI and the libraries below it.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

// Outermost first, from the function that the program called. Empty if there are none.
std::vector<stacks::Frame> inner_frames(const job::Job& job, const job::Rank& rank,
                                        const tape::RawStack& stack);

// A library waits by calling such a function over and over, which also does the work that peers ask for.
bool is_progress(const stacks::Frame& frame);

// The ranks that wait at one place inside the library.
struct InnerStack {
  std::vector<stacks::Frame> frames;  // as inner_frames(), down to where the library polls or sleeps
  Ranks ranks;
};

// Of the main threads of those ranks that are inside a call. The smallest group comes first.
std::vector<InnerStack> group_inner_stacks(const JoinedWorld& world, std::span<const job::Rank* const> ranks);

}  // namespace ranktape::diagnose
