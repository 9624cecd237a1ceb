// Files that belong in a recording, and are kept on their host because the recording is not shared with that
// host, is full, or has been removed. They lie in a directory beside the job's tapes until they are
// collected.
//
// A kept file is newer than one of the same name in the recording.
#pragma once

#include <functional>

#include "tape/io/files.h"

namespace ranktape::tape {

// Anyone can plant a name in /dev/shm, so only a real, private directory of this user is trusted.
bool is_own_directory(const std::filesystem::path& path);

// Whether the name is one that ranktape gives to a host's files. The suffix alone does not tell, since a job
// may write a `.state` file of its own into the same directory.
bool is_written_for_host(const std::filesystem::path& path);

class KeptFiles {
 public:
  // `tapes` is the job's directory of tapes, which need not exist.
  explicit KeptFiles(const std::filesystem::path& tapes);

  const std::filesystem::path& directory() const { return directory_; }
  std::vector<std::filesystem::path> list() const;

  // These leave the reason for a failure in errno. `take` moves a file here from the directory of tapes.
  bool put(const std::string& name, std::string_view bytes) const;
  bool take(const std::filesystem::path& file) const;

  // The directory goes with its last file.
  void remove(const std::string& name) const;

 private:
  bool add(const std::function<bool()>& make_file) const;

  std::filesystem::path directory_;
};

}  // namespace ranktape::tape
