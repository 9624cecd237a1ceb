// A map of all ranks, in which several may share a cell.
#pragma once

#include "tui/screen.h"
#include "tui/snapshot.h"

namespace ranktape::tui {

// Each cell has the most urgent state of its ranks.
void draw_state_map(const Snapshot& snapshot, Screen& screen);
// Each cell has the least recent share of waiting among its ranks, so that one straggler stands out.
void draw_waiting_map(const Snapshot& snapshot, Screen& screen);

}  // namespace ranktape::tui
