// The product's words for numbers, ranks, operations and places. Findings and views share them.
#pragma once

#include <optional>

#include "base/quantities.h"
#include "base/rank_lists.h"
#include "job/model.h"

namespace ranktape::job {

// "UCX 1.13.1"
std::string ucx_text(const tape::Process& process);

// "12.402 s", from the start of the job.
std::string moment_text(const Job& job, uint64_t time);

// The user's name for a communicator, window or file, or else where it was made.
std::string comm_text(const Job& job, const Rank& rank, uint64_t id);

// "to rank 1, tag 7, 64 KiB, on MPI_COMM_WORLD"
std::string envelope_text(const Job& job, const Rank& rank, const tape::Operation& operation);

// The innermost frame of the program's own, and failing that the innermost outside the libraries of MPI.
const stacks::Frame* own_frame(std::span<const stacks::Frame> frames);

// The place of the call that returns to `site`. Nothing if that is inside a language binding.
std::optional<Place> place_of_site(const Job& job, const Rank& rank, uint64_t site);
// Where a thread is: by its stack, or else by the site of the call that it is in.
std::optional<Place> place_of_thread(const Job& job, const Rank& rank, uint64_t tid);
// The place of an operation that a thread is in, or has posted.
std::optional<Place> place_of_operation(const Job& job, const Rank& rank, const tape::Operation& operation);
Place place_of_frame(const Rank& rank, const stacks::Frame& frame);

// " (app.c:71)", or nothing.
std::string at_text(const std::optional<Place>& place);

}  // namespace ranktape::job
