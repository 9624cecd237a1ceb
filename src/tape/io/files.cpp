#include "tape/io/files.h"
#include "tape/format/clock.h"
#include "tape/io/readers.h"

#include <fcntl.h>

#include <sys/stat.h>
#include <algorithm>
#include <array>
#include <cerrno>

namespace ranktape::tape {

std::optional<std::string> read_file(const std::filesystem::path& path) {
  // O_NONBLOCK: a FIFO under the expected name must not hang the reader.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return std::nullopt;
  std::string bytes;
  std::array<char, 1 << 16> block;
  for (;;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()));
    if (got < 0) return std::nullopt;
    if (got == 0) return bytes;
    bytes.append(block.data(), static_cast<size_t>(got));
  }
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (put < 0) return false;
    bytes.remove_prefix(static_cast<size_t>(put));
  }
  return true;
}

bool replace_file(const std::filesystem::path& path, std::string_view bytes) {
  const std::string draft = path.string() + ".new";
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0) return false;
  share_new_file(path.parent_path(), file);
  const bool written = write_all(file, bytes);
  // A network file system reports a full disk only at close.
  if (close(file) == 0 && written && rename(draft.c_str(), path.c_str()) == 0) return true;
  const int reason = errno;
  unlink(draft.c_str());
  errno = reason;
  return false;
}

std::vector<std::filesystem::path> list_directory(const std::filesystem::path& directory) {
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error))
    paths.push_back(entry->path());
  std::sort(paths.begin(), paths.end());
  return paths;
}

FileClock read_file_clock(const std::filesystem::path& directory) {
  struct stat status {};
  const uint64_t before = clock_ns(CLOCK_REALTIME);
  if (utimensat(AT_FDCWD, directory.c_str(), nullptr, 0) != 0 || stat(directory.c_str(), &status) != 0)
    return {};
  const uint64_t after = clock_ns(CLOCK_REALTIME);
  // File times are rounded down, to the kernel's tick or to seconds.
  const uint64_t grain = status.st_mtim.tv_nsec == 0 ? kSecond : 10 * kMillisecond;
  return {static_cast<int64_t>(to_ns(status.st_mtim) + grain / 2 - (before + (after - before) / 2)),
          (after - before + grain) / 2};
}

}  // namespace ranktape::tape
