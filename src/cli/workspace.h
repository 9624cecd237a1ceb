// Where `run` records, and the environment that makes a job record there.
#pragma once

#include "cli/options.h"

namespace ranktape::cli {

class Workspace {
 public:
  // Makes the directory. Throws UserError, having changed nothing, if it cannot be used.
  Workspace(const RunOptions& options, const std::vector<std::string>& command);

  const std::string& name() const { return name_; }  // as the user would write it
  const std::filesystem::path& recording() const { return recording_; }
  const std::filesystem::path& local_tapes() const { return local_tapes_; }

  std::vector<std::string> job_environment(std::vector<std::string> environment) const;

  void clear() const;
  // Also removes the directory, if it was made for this run.
  void discard() const;

 private:
  void make_directory(const std::string& given, const std::vector<std::string>& command);

  std::filesystem::path library_;
  std::string job_id_;
  uint64_t tape_bytes_;
  std::string name_;
  std::filesystem::path recording_;
  std::filesystem::path local_tapes_;
  bool is_new_ = false;
};

}  // namespace ranktape::cli
