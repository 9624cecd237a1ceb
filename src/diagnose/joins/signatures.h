// Compares the type signature of what is sent with that of what receives it.
#pragma once

#include <optional>

#include "tape/terms/datatypes.h"

namespace ranktape::diagnose {

// The first element at which they differ. Its types are unknown if it lies beyond the runs that were
// recorded.
struct TypeClash {
  uint64_t element = 0;
  tape::TypeRun sent{};
  tape::TypeRun received{};
};

// For a message of so many bytes, which may be shorter than its receive. Nothing unless they surely differ.
std::optional<TypeClash> clash_of(const tape::Signature& sent, const tape::Signature& received,
                                  uint64_t bytes);

}  // namespace ranktape::diagnose
