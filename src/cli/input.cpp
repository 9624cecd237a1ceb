#include "cli/input.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/output.h"
#include "cli/own_paths.h"
#include "job/load/input.h"
#include "watch/requests.h"

namespace ranktape::cli {

stacks::Search search_of(const InputOptions& input) {
  std::error_code error;
  for (const std::string& directory : input.debug_directories)
    if (!std::filesystem::is_directory(directory, error))
      throw UserError(fmt::format(
          "--debug-dir {} is not a directory. Give the one that holds the debug files", directory));
  for (const std::string& executable : input.executables)
    if (!std::filesystem::is_regular_file(executable, error))
      throw UserError(fmt::format("--exe {} is not a file. Give the program that ran", executable));
  if (!input.sysroot.empty() && !std::filesystem::is_directory(input.sysroot, error))
    throw UserError(fmt::format(
        "--sysroot {} is not a directory. Give the one that stands for / of the job's hosts", input.sysroot));
  const char* servers = getenv("DEBUGINFOD_URLS");
  const bool has_file = std::any_of(input.paths.begin(), input.paths.end(), [&](const std::string& path) {
    return std::filesystem::is_regular_file(path, error);
  });
  return {input.debug_directories, input.executables, input.sysroot,
          has_file && servers != nullptr && servers[0] != '\0',
          own_paths(fmt::to_string(fmt::join(input.own, ":")), true)};
}

job::Progress progress_on_terminal() {
  constexpr uint64_t kSlow = 300 * kMillisecond;
  constexpr uint64_t kPeriod = 100 * kMillisecond;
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

job::Job open_input(const std::vector<std::string>& paths, stacks::Symbols& symbols, job::Depth depth) {
  // The file of each host stays open while its events are read.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0)
    setrlimit(RLIMIT_NOFILE, &(files = {files.rlim_max, files.rlim_max}));
  for (const std::string& path : paths)
    if (!job::live_hosts(path).empty())
      watch::ask_hosts(path, depth >= job::Depth::events ? watch::Ask::events : watch::Ask::save);
  return job::read_input(paths, symbols, depth, progress_on_terminal());
}

}  // namespace ranktape::cli
