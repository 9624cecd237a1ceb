#include "watch/orphaned_tapes.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include "base/error.h"
#include "job/load/recording.h"
#include "tape/format/variables.h"
#include "watch/watcher.h"

namespace ranktape::watch {
namespace {

namespace fs = std::filesystem;

// Kept files are in memory. Those of the latest jobs always stay, and older ones while all fit both limits.
constexpr size_t kJobsAlwaysKept = 4;
constexpr uint64_t kMostKeptBytes = uint64_t{256} << 20;
constexpr uint64_t kKeptShareOfFileSystem = 4;

// A process holds a lock on its tape for as long as it has it mapped.
bool is_abandoned(const fs::path& tapes) {
  bool has_tape = false;
  for (const fs::path& path : tape::list_directory(tapes)) {
    const tape::Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file || flock(file.get(), LOCK_EX | LOCK_NB) != 0) return false;
    has_tape = has_tape || path.extension() == tape::kTapeSuffix;
  }
  // A job that is just starting has no tape yet.
  std::error_code error;
  return has_tape ||
         fs::file_time_type::clock::now() - fs::last_write_time(tapes, error) > std::chrono::minutes(1);
}

// Empty if it is not known, or if its path now belongs to another job, whose diagnosis these tapes would
// spoil.
fs::path recording_of(const fs::path& tapes) {
  const fs::path recording = tape::read_file(tapes / tape::kWatcherLock).value_or("");
  if (recording.empty()) return {};
  try {
    const auto manifest = job::read_manifest(recording);
    return !manifest || fs::path(manifest->tapes).filename() == tapes.filename() ? recording : fs::path();
  } catch (const UserError&) {
    return {};
  }
}

uint64_t bytes_in(const fs::path& directory) {
  uint64_t total = 0;
  for (const fs::path& path : tape::list_directory(directory)) {
    std::error_code error;
    if (const uint64_t bytes = fs::file_size(path, error); !error) total += bytes;
  }
  return total;
}

std::vector<fs::path> other_jobs_beside(const fs::path& tapes) {
  const std::string prefix = fmt::format("ranktape-{}-", geteuid());
  std::vector<fs::path> paths = tape::list_directory(tapes.parent_path());
  std::erase_if(paths, [&](const fs::path& path) {
    return path.stem() == tapes.filename() || !path.filename().native().starts_with(prefix) ||
           !tape::is_own_directory(path);
  });
  return paths;
}

void limit_kept_files(const fs::path& tapes) {
  std::error_code error;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> latest_first;
  for (const fs::path& path : other_jobs_beside(tapes))
    if (path.extension() == tape::kKeptSuffix && !fs::exists(fs::path(path).replace_extension(), error))
      latest_first.emplace(fs::last_write_time(path, error), path);
  const uint64_t limit = std::min<uint64_t>(
      kMostKeptBytes, fs::space(tapes.parent_path(), error).capacity / kKeptShareOfFileSystem);
  size_t jobs = 0;
  uint64_t bytes = 0;
  for (const auto& [time, path] : latest_first) {
    bytes += bytes_in(path);
    if (++jobs > kJobsAlwaysKept && bytes > limit) fs::remove_all(path, error);
  }
}

}  // namespace

void rescue_tapes(const fs::path& recording, const fs::path& tapes) {
  watch_host({tapes, recording, take_lock(tapes)}, {});
}

void rescue_if_dead(const fs::path& recording, const fs::path& tapes) {
  if (tape::is_own_directory(tapes) && is_abandoned(tapes)) rescue_tapes(recording, tapes);
}

void sweep_beside(const fs::path& tapes) {
  for (const fs::path& path : other_jobs_beside(tapes))
    if (path.extension() != tape::kKeptSuffix && is_abandoned(path)) rescue_tapes(recording_of(path), path);
  limit_kept_files(tapes);
}

}  // namespace ranktape::watch
