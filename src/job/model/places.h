// Where in the program's source a call, a thread or an operation is.
#pragma once

#include <array>

#include "job/model/job.h"

namespace ranktape::job {

// The innermost frame of the program's own, with a line if any has one. Failing that, the innermost outside
// the libraries of MPI.
const stacks::Frame* own_frame(std::span<const stacks::Frame> frames);

Place place_of_frame(const Rank& rank, const stacks::Frame& frame);
// Of the call that `frames` lead to. Nothing if they are all of MPI or its bindings.
std::optional<Place> place_of_call(const Rank& rank, std::span<const stacks::Frame> frames);
std::optional<Place> place_of_site(const Job& job, const Rank& rank, Site site);
// By the site of the call that it is in, or else by its stack.
std::optional<Place> place_of_thread(const Job& job, const Rank& rank, int32_t tid);
// Of the call that the thread is in or polls with.
std::optional<Place> place_of_wait(const Job& job, const Rank& rank, const Thread& thread);
// Of an operation that a thread is in, or has posted.
std::optional<Place> place_of_operation(const Job& job, const Rank& rank, const Operation& operation);

// The two calls, in one function, at which two stacks or call paths part. Nothing if they part only in MPI.
std::optional<std::array<Place, 2>> places_of_parting(const Rank& one, std::span<const stacks::Frame> ones,
                                                      const Rank& other,
                                                      std::span<const stacks::Frame> others);

}  // namespace ranktape::job
