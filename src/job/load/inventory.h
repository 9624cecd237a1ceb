// Finds the recordings below a directory, and what each consists of, without reading their tapes.
#pragma once

#include <sys/types.h>

#include <span>

#include "job/load/manifest_file.h"

namespace ranktape::job {

struct StoredRecording {
  std::filesystem::path path;
  dev_t device = 0;  // of the directory, as is the next
  ino_t inode = 0;
  std::vector<std::string> files;  // only ranktape's, and no links
  uint64_t bytes = 0;
  uint64_t written_ns = 0;  // since the epoch: when the newest of the files was
  uint64_t contents = 0;    // a hash of the names and sizes of what the job wrote, which a copy shares
  bool has_host_files = false;
  bool has_states = false;  // a watcher has not finished
  std::optional<Manifest> manifest;
  std::string damage;                // why job.json cannot be read
  std::optional<Synopsis> synopsis;  // only if it was saved for these contents

  // Other programs have files named job.json too, and a damaged one could be theirs.
  bool is_certain() const { return manifest || has_host_files; }
};

// Nothing if the directory is not a recording.
std::optional<StoredRecording> stored_recording(const std::filesystem::path& directory);

struct Inventory {
  std::vector<StoredRecording> recordings;
  std::vector<std::string> unreadable;  // directories, each as "PATH: REASON"
};

// It follows no link below `tops`. Throws UserError if one of those cannot be read.
Inventory take_inventory(std::span<const std::string> tops);

}  // namespace ranktape::job
