// Expands the cells that threads have written to events.
#pragma once

#include "tape/io/reader.h"

namespace ranktape::tape {

// The events are in the order of time within each thread. Where a time was not measured, it is odd.
History expand_cells(std::span<const Block> blocks, std::span<const CallDescriptor> descriptors);

}  // namespace ranktape::tape
