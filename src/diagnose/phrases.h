// Sentences about waits and ranks that several findings use.
#pragma once

#include <fmt/format.h>

#include "diagnose/blame.h"
#include "job/words.h"

namespace ranktape::diagnose {

using job::Finding;

// Lists in evidence stop after this many entries.
inline constexpr size_t kMostLines = 8;

std::string_view call_name(tape::Call call);

// "MPI_Recv (app.c:12)"
std::string call_text(const Scene& scene, const Wait& wait);

// "has waited 60 s in MPI_Recv (app.c:12)"
std::string waited_text(const Scene& scene, const Wait& wait);

// "rank 0 waits in MPI_Wait (app.c:14) for its MPI_Irecv (app.c:12) from rank 1, tag 7, ..."
std::string reason_text(const Scene& scene, const Reason& reason);

// "is in MPI_Barrier (app.c:74)", "is outside MPI, asleep in read (app.c:9)", ...
std::string doing_text(const Scene& scene, int32_t rank);

// What a thread outside MPI does: "asleep in read on pipe:[71], called from load (app.c:9)".
std::string thread_text(const job::Job& job, const job::Rank& rank, uint64_t tid);

// "asleep in read on socket:[71]", or nothing for a thread that is in no known system call.
std::string sleep_text(const job::Rank& rank, uint64_t tid);

// Adds a place that is known and new, while there is room.
void add_place(Finding& finding, const std::optional<job::Place>& place);
void add_place_of_rank(Finding& finding, const Scene& scene, int32_t rank);
void add_places(Finding& finding, const Scene& scene, const Reason& reason);

// A line for each of the rank's other threads that waits for a mutex or a join.
void add_thread_evidence(Finding& finding, const Scene& scene, const job::Rank& rank);

}  // namespace ranktape::diagnose
