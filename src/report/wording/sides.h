// Words two groups of ranks that have made different calls, in the terms of the program's own code.
#pragma once

#include "report/wording/writer.h"

namespace ranktape::report {

// A call that a group of ranks has made.
struct PlacedCall {
  PlacedCall(const job::Job& job, const job::Rank& caller, const job::Collective& collective);

  const job::Rank* rank;  // one of them
  tape::Call call;
  bool is_current;                    // the rank is still in it
  std::vector<stacks::Frame> frames;  // that led to it
  std::optional<job::Place> place;    // the innermost in the program
  std::optional<job::Place> lead;     // by which a summary names it

  std::string text() const { return call_text(call, lead); }
  // "MPI_Barrier (in H5Fclose, save.c:23)"
  std::string mpi_text() const { return fmt::format("{}{}", call_name(call), at_text(place)); }
  bool is_indirect() const { return lead && !lead->callee.empty(); }
};

// Where their places do not tell two calls apart, leads with the frames at which their paths part. Otherwise
// gives those frames, if they are further out.
std::optional<std::array<job::Place, 2>> lead_with_parting(PlacedCall& one, PlacedCall& other);

// For a hang whose first place says nothing, since the culprit and its victim are both there or it is no line
// of the program: adds where their stacks part.
void add_parting_of_stacks(Writer& out);

}  // namespace ranktape::report
