#pragma once

#include <span>

#include "tape/format/tape.h"

namespace ranktape::probe {

// Fills `pages`, which are in the tape, with what is most likely to unwind a thread. `anchor` is an
// address near the base of its stack, or zero. Signal-safe.
void copy_stack(const tape::Registers& registers, uint64_t anchor, std::span<tape::StackPage> pages);

}  // namespace ranktape::probe
