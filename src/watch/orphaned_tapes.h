// What jobs leave on a host: tapes whose watcher was killed, and kept files that nobody has collected.
#pragma once

#include <filesystem>

namespace ranktape::watch {

// Saves and removes the tapes in `tapes`, unless a watcher has them. It does not wait for processes that
// live.
void rescue_tapes(const std::filesystem::path& recording, const std::filesystem::path& tapes);

// The same, but only if all their processes are dead.
void rescue_if_dead(const std::filesystem::path& recording, const std::filesystem::path& tapes);

// Rescues the tapes of the user's dead jobs beside `tapes`. The oldest jobs' kept files are removed only if
// they take so much of the host's memory that they would keep later jobs from being recorded.
void sweep_beside(const std::filesystem::path& tapes);

}  // namespace ranktape::watch
