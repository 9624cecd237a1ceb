// Where `run` records, and the environment that makes a job record there.
#pragma once

#include "cli/run/options.h"

namespace ranktape::cli {

// Where the tapes of a job are on each of its hosts. `job_id` is empty without `run`.
std::filesystem::path tapes_of(const std::filesystem::path& recording, std::string_view job_id);

class Workspace {
 public:
  // Makes the directory. Throws UserError, having changed nothing, if it cannot be used.
  Workspace(const RunOptions& options, const std::vector<std::string>& command, const std::string& title);

  const std::string& name() const { return name_; }  // as the user would write it
  const std::filesystem::path& recording() const { return recording_; }
  const std::filesystem::path& local_tapes() const { return local_tapes_; }

  std::vector<std::string> job_environment(const job::Manifest& manifest) const;
  const std::filesystem::path& library() const { return library_; }

  void clear() const;
  // Also removes the directory, if it was made for this run.
  void discard() const;

 private:
  void make_directory(const std::string& given, const std::string& title);

  std::filesystem::path library_;
  std::string job_id_;
  uint64_t tape_bytes_;
  std::string name_;
  std::filesystem::path recording_;
  std::filesystem::path local_tapes_;
  bool is_new_ = false;
};

}  // namespace ranktape::cli
