// The files under a process's memory, which only its own host can look at.
#pragma once

#include "tape/format/observation.h"
#include "tape/io/reader.h"

namespace ranktape::host {

// These go by a file's name, because the file itself may have been removed.
std::vector<tape::FileSystem> mounts();
tape::FileSystem mount_of(std::span<const tape::FileSystem> mounts, const std::string& path);
// With its size, unless it is remote.
tape::FileSystem file_system_of(const std::string& path);

// Fills in the file under the fault address, and the room that is left for shared memory.
void describe_files(const tape::Tape& ending, tape::ProcessView& view);

}  // namespace ranktape::host
