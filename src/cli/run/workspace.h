// Where `run` records, and the environment that makes a job record there.
#pragma once

#include <map>

#include "cli/run/options.h"
#include "tape/io/kept_files.h"

namespace ranktape::cli {

// The recorder that belongs to this program. Throws UserError if it cannot be preloaded.
std::filesystem::path find_library();

// The loader's variables, as they have to be for it to preload `library` as well.
std::map<std::string, std::string> preload_variables(const std::filesystem::path& library);

// Where the tapes of a job are on each of its hosts. `job_id` is empty without `run`.
std::filesystem::path tapes_of(const std::filesystem::path& recording, std::string_view job_id);

class Workspace {
 public:
  // Makes the directory. Throws UserError, having changed nothing, if it cannot be used.
  Workspace(const RunOptions& options, const std::vector<std::string>& command, const std::string& title);

  const std::string& name() const { return name_; }  // as the user would write it
  const std::string& job_id() const { return job_id_; }
  const std::filesystem::path& recording() const { return recording_; }
  const std::filesystem::path& local_tapes() const { return local_tapes_; }
  // Of this host: the files that the recording did not take.
  std::filesystem::path kept_directory() const { return tape::KeptFiles(local_tapes_).directory(); }
  bool has_kept_files() const { return !tape::KeptFiles(local_tapes_).list().empty(); }

  std::vector<std::string> job_environment(const job::Manifest& manifest, bool is_strict) const;
  const std::filesystem::path& library() const { return library_; }

  // Removes the hosts' files, for the next round of --repeat. Files that the job wrote here stay.
  void clear() const;
  // Removes all of the recording, and the directory too if it was made for this run and is now empty.
  void discard() const;

 private:
  void make_directory(const std::string& stem, bool may_add_number);

  std::filesystem::path library_;
  std::map<std::string, std::string> inner_run_variables_;
  std::string job_id_;
  uint64_t tape_bytes_;
  std::string name_;
  std::filesystem::path recording_;
  std::filesystem::path local_tapes_;
  bool is_new_ = false;
};

}  // namespace ranktape::cli
