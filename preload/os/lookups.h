// Keeps the wrappers from being taken for a library that the process does not have.
#pragma once

namespace ranktape::preload {

// Resets the weak imports that only a wrapper has satisfied. It may be called before libc has started.
void hide_from_weak_imports();

}  // namespace ranktape::preload
