// What an address of a rank is, or was: a segment, registered memory, a library, a stack or a mapped file.
#pragma once

#include "job/model/job.h"

namespace ranktape::job {

// Each is null unless it holds the address.
struct Whereabouts {
  const stacks::Mapping* mapping = nullptr;  // known only of a rank that has ended
  const Segment* segment = nullptr;          // the attached one, or the last if nothing is mapped there now
  const Region* region = nullptr;            // registered now
  const Comm* window = nullptr;
  const tape::Binary* binary = nullptr;  // loaded now
};

Whereabouts locate(const Job& job, const Rank& rank, uint64_t address);

// The function or variable that holds `address`, or null.
const stacks::Symbol* symbol_at(const Job& job, const tape::Binary& binary, uint64_t address);

}  // namespace ranktape::job
