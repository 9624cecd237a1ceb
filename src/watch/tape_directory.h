// The directory that holds a job's tapes on this host, and the lock in it that makes a process their watcher.
#pragma once

#include "tape/io/files.h"

namespace ranktape::watch {

// Not open if another process has the lock, or there is no such directory.
tape::Descriptor take_lock(const std::filesystem::path& tapes);

class TapeDirectory {
 public:
  // `lock` may have been inherited. The lock's file is given the recording's path, for whoever finds the
  // tapes without their watcher.
  TapeDirectory(std::filesystem::path path, std::filesystem::path recording, tape::Descriptor lock);

  const std::filesystem::path& path() const { return path_; }
  const std::filesystem::path& recording() const { return recording_; }

  // False once the directory is gone, or another watcher has it.
  bool is_held();

  // None unless it is held.
  std::vector<std::filesystem::path> list_tapes();

  // Removes the directory, unless a tape is in it or is being made there.
  void remove_if_unused();

 private:
  void hold(tape::Descriptor lock);

  std::filesystem::path path_;
  std::filesystem::path recording_;
  tape::Descriptor lock_;
};

}  // namespace ranktape::watch
