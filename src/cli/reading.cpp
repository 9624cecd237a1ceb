#include "cli/reading.h"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/output.h"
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

job::Progress progress_on_terminal() {
  constexpr uint64_t kSlow = 300 * tape::kMillisecond;
  constexpr uint64_t kPeriod = 100 * tape::kMillisecond;
  if (isatty(STDERR_FILENO) == 0) return {};
  return [due = tape::clock_ns() + kSlow, width = size_t{0}](size_t done, size_t all) mutable {
    if (done == all && width != 0) write_error(fmt::format("\r{:{}}\r", "", width));
    if (done == all || tape::clock_ns() < due) return;
    const std::string line = fmt::format("ranktape: reading, {}%", 100 * done / all);
    write_error("\r" + line);
    width = line.size();
    due = tape::clock_ns() + kPeriod;
  };
}

job::Job open_recording(const std::filesystem::path& path, stacks::Symbols& symbols, job::Depth depth) {
  if (!job::live_hosts(path).empty())
    watch::ask_hosts(path, depth == job::Depth::events ? watch::Ask::events : watch::Ask::save);
  return job::read_recording(path, symbols, depth, progress_on_terminal());
}

}  // namespace ranktape::cli
