// Who this process is, as far as its launcher tells.
#pragma once

#include <cstdint>

namespace ranktape::probe {

// Fills in the tape's Process.
void write_identity();

// How many ranks the launcher puts on this host, and 1 if it does not say.
uint64_t ranks_on_host();

}  // namespace ranktape::probe
