#include "cli/reading.h"

#include <fmt/core.h>

#include "tape/error.h"
#include "watch/requests.h"

namespace ranktape::cli {

const std::vector<std::string>& checked_directories(const std::vector<std::string>& directories) {
  for (const std::string& directory : directories)
    if (std::error_code error; !std::filesystem::is_directory(directory, error))
      throw UserError(fmt::format(
          "--debug-dir {} is not a directory. Give the one that holds the debug files", directory));
  return directories;
}

job::Job open_recording(const std::filesystem::path& path, stacks::Symbols& symbols, job::Depth depth) {
  job::Job job = job::read_recording(path, symbols, depth);
  if (!job.live) return job;
  watch::ask_hosts(path, watch::Ask::save);
  return job::read_recording(path, symbols, depth);
}

}  // namespace ranktape::cli
