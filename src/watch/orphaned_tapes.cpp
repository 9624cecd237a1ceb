#include "watch/orphaned_tapes.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "tape/format/variables.h"
#include "watch/watcher.h"

namespace ranktape::watch {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostKept = 4;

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

}  // namespace

bool is_own_directory(const fs::path& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & 077) == 0;
}

void rescue_tapes(const fs::path& recording, const fs::path& tapes) {
  if (tape::Descriptor lock = take_lock(tapes)) watch_host(recording, tapes, std::move(lock), {});
}

void rescue_if_dead(const fs::path& recording, const fs::path& tapes) {
  if (is_own_directory(tapes) && is_abandoned(tapes)) rescue_tapes(recording, tapes);
}

void sweep_beside(const fs::path& tapes) {
  const std::string prefix = fmt::format("ranktape-{}-", geteuid());
  std::error_code error;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> kept;
  for (const fs::path& path : tape::list_directory(tapes.parent_path())) {
    if (path == tapes || !path.filename().native().starts_with(prefix) || !is_own_directory(path)) continue;
    if (path.extension() != tape::kKeptSuffix && is_abandoned(path))
      rescue_tapes(tape::read_file(path / tape::kWatcherLock).value_or(""), path);
    const fs::path saved = fs::path(path).replace_extension(tape::kKeptSuffix);
    if (!fs::exists(fs::path(path).replace_extension(), error) && is_own_directory(saved))
      kept.emplace(fs::last_write_time(saved, error), saved);
  }
  std::set<fs::path> staying;
  for (const auto& [time, path] : kept)
    if (staying.size() < kMostKept || staying.contains(path)) {
      staying.insert(path);
    } else {
      fs::remove_all(path, error);
    }
}

}  // namespace ranktape::watch
