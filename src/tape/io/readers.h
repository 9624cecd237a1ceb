// Lets a group read a recording. A file in the recording names the group, so that whoever writes there later,
// on any host, knows of it.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

namespace ranktape::tape {

inline constexpr const char* kReadersName = "readers.gid";

// Opens ranktape's files in it to the group, and the directory too if that is private and holds nothing else.
// Leaves the reason for a failure in errno.
bool share_recording(const std::filesystem::path& recording, gid_t group);

// Nothing unless it is a recording that this user has shared.
std::optional<gid_t> readers_of(const std::filesystem::path& directory);

// Opens a new file of `directory` to the group, if that is a shared recording.
void share_new_file(const std::filesystem::path& directory, int file);

}  // namespace ranktape::tape
