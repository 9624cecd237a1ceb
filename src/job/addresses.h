// What an address of a rank is, or was: a segment, registered memory, a library, a stack or a mapped file.
#pragma once

#include <optional>

#include "job/model.h"
#include "stacks/binaries.h"

namespace ranktape::job {

struct Whereabouts {
  std::optional<stacks::Mapping> mapping;  // known only of a rank with an ending
  const tape::Segment* segment =
      nullptr;                         // the attached one, or else the last, if nothing is mapped there now
  const tape::Mkey* region = nullptr;  // registered now
  const tape::Comm* window = nullptr;
  const tape::Binary* binary = nullptr;  // loaded now
};

Whereabouts locate(const Rank& rank, uint64_t address);

// "is 64 bytes into rank 1's segment ucx_shm_posix_1f", "is a null pointer", or nothing.
std::string whereabouts_text(const Job& job, const Peers& peers, const Rank& rank, uint64_t address);

// The function or variable that holds `address`, or null.
const stacks::Symbol* symbol_at(const Job& job, const tape::Binary& binary, uint64_t address);

// Whether memory was mapped there, when the rank ended or its stacks were taken. True if that is not known.
bool was_mapped(const Rank& rank, uint64_t address);

// The endpoint that had this handle at `ticks`, or null.
const tape::Endpoint* endpoint_at(const Rank& rank, uint64_t handle, uint64_t ticks);

// "endpoint 0 -> 1 (posix/memory)"
std::string endpoint_text(const Peers& peers, const Rank& rank, const tape::Endpoint& endpoint);

// "ucx_shm_posix_1f of rank 1, 8447 bytes at 0x7f00"
std::string segment_text(const Peers& peers, const Rank& rank, const tape::Segment& segment);
// "region 0x1000-0x3000 (8192 bytes)" or "remote key of rank 1"
std::string mkey_text(const Peers& peers, const tape::Mkey& mkey);

}  // namespace ranktape::job
