// What jobs leave on a host: tapes whose watcher was killed, and files that no shared directory took.
#pragma once

#include <filesystem>

namespace ranktape::watch {

// Anyone can plant a name in /dev/shm, so only a real directory of our own is used.
bool is_own_directory(const std::filesystem::path& path);

// Saves and removes the tapes in `tapes`, unless a watcher has them. It does not wait for processes that
// live.
void rescue_tapes(const std::filesystem::path& recording, const std::filesystem::path& tapes);

// The same, but only once all their processes are dead.
void rescue_if_dead(const std::filesystem::path& recording, const std::filesystem::path& tapes);

// Does that for the user's other jobs beside `tapes`, once all their processes are dead. Of what was kept for
// `ranktape collect`, only that of the latest few jobs stays.
void sweep_beside(const std::filesystem::path& tapes);

}  // namespace ranktape::watch
