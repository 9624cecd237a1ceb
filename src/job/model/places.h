// Where in the program's source a call, a thread or an operation is.
#pragma once

#include "job/model/job.h"

namespace ranktape::job {

// The innermost frame of the program's own, and failing that the innermost outside the libraries of MPI.
const stacks::Frame* own_frame(std::span<const stacks::Frame> frames);

Place place_of_frame(const Rank& rank, const stacks::Frame& frame);
// Nothing if the call was made by a language binding, as in Fortran.
std::optional<Place> place_of_site(const Job& job, const Rank& rank, Site site);
// By the site of the call that it is in, or else by its stack.
std::optional<Place> place_of_thread(const Job& job, const Rank& rank, int32_t tid);
// Of the call that the thread is in or polls with.
std::optional<Place> place_of_wait(const Job& job, const Rank& rank, const Thread& thread);
// Of an operation that a thread is in, or has posted.
std::optional<Place> place_of_operation(const Job& job, const Rank& rank, const Operation& operation);

}  // namespace ranktape::job
