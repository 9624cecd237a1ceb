#pragma once

namespace ranktape::preload {

// Notes how LD_PRELOAD names this library, and finds the real functions while that is still safe.
void prepare_exec(char** environment);

}  // namespace ranktape::preload
