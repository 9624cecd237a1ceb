#include "watch/tape_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "host/procfs.h"
#include "tape/format/variables.h"
#include "tape/io/kept_files.h"

namespace ranktape::watch {
namespace {

namespace fs = std::filesystem;

// A lock on a file that has been removed excludes nobody.
bool is_lock_of(const fs::path& tapes, const tape::Descriptor& lock) {
  struct stat held {};
  struct stat named {};
  return fstat(lock.get(), &held) == 0 && stat((tapes / tape::kWatcherLock).c_str(), &named) == 0 &&
         held.st_ino == named.st_ino;
}

// A tape gets its suffix only once it is ready to record, and its name starts with the pid of its maker.
bool is_abandoned_draft(const fs::path& path) {
  const auto pid = static_cast<int32_t>(std::strtol(path.filename().c_str(), nullptr, 10));
  return path.extension() != tape::kTapeSuffix &&
         host::process_status(pid).value_or(host::TaskStatus{.is_exiting = true}).is_exiting;
}

}  // namespace

tape::Descriptor take_lock(const fs::path& tapes) {
  if (!tape::is_own_directory(tapes)) return tape::Descriptor();
  tape::Descriptor lock(
      open((tapes / tape::kWatcherLock).c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  return lock && flock(lock.get(), LOCK_EX | LOCK_NB) == 0 && is_lock_of(tapes, lock) ? std::move(lock)
                                                                                      : tape::Descriptor();
}

TapeDirectory::TapeDirectory(fs::path path, fs::path recording, tape::Descriptor lock)
    : path_(std::move(path)), recording_(std::move(recording)) {
  hold(std::move(lock));
}

void TapeDirectory::hold(tape::Descriptor lock) {
  lock_ = std::move(lock);
  if (lock_ && lseek(lock_.get(), 0, SEEK_END) == 0) tape::write_all(lock_.get(), recording_.native());
}

bool TapeDirectory::is_held() {
  if (lock_ && !is_lock_of(path_, lock_)) hold(take_lock(path_));
  return static_cast<bool>(lock_);
}

std::vector<fs::path> TapeDirectory::list_tapes() {
  if (!is_held()) return {};
  std::vector<fs::path> paths = tape::list_directory(path_);
  std::erase_if(paths, [](const fs::path& path) { return path.extension() != tape::kTapeSuffix; });
  return paths;
}

void TapeDirectory::remove_if_unused() {
  if (!is_held()) return;
  const fs::path lock = path_ / tape::kWatcherLock;
  for (const fs::path& path : tape::list_directory(path_))
    if (path != lock && (!is_abandoned_draft(path) || unlink(path.c_str()) != 0)) return;
  unlink(lock.c_str());
  // A process makes its tape before it tries the lock. So if one has just found the lock taken, and relies on
  // this watcher, the directory is not empty.
  hold(rmdir(path_.c_str()) != 0 && errno == ENOTEMPTY ? take_lock(path_) : tape::Descriptor());
}

}  // namespace ranktape::watch
