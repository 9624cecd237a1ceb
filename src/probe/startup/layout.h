// How a tape of a given size is divided into sections.
#pragma once

#include <span>

#include "probe/core/recorder.h"

namespace ranktape::probe {

// Writes the header of a zeroed tape of at least tape::kLeastBytes.
Sections lay_out(std::span<std::byte> mapping);

}  // namespace ranktape::probe
