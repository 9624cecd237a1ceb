// libranktape.so is loaded into the launcher too. It records nothing there, but passes itself on to other
// hosts.
#pragma once

#include <span>

namespace ranktape::preload {

// Does nothing in any other process.
void prepare_launcher(std::span<char*> arguments);

}  // namespace ranktape::preload
