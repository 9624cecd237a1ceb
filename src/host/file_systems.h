// The files that a process has mapped, and their file systems. Only its own host can look at them.
#pragma once

#include "tape/format/observation.h"
#include "tape/io/reader.h"

namespace ranktape::host {

// These find a file's file system from its path alone, because the file may have been removed.
std::vector<tape::FileSystem> mounts();
tape::FileSystem mount_of(std::span<const tape::FileSystem> mounts, const std::string& path);
// Also gives the size and free space, unless it is a network file system.
tape::FileSystem file_system_of(const std::string& path);

// Fills in the file that is mapped at the faulting address, and the free space for shared memory.
void describe_files(const tape::Tape& ending, tape::ProcessView& view);

}  // namespace ranktape::host
