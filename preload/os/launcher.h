// The launcher has the library too. It is not recorded, but is helped to carry the recorder to other hosts.
#pragma once

#include <span>

namespace ranktape::preload {

// Does nothing in any other process.
void prepare_launcher(std::span<char*> arguments);

}  // namespace ranktape::preload
