#include "tape/io/disk_reserve.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "tape/format/variables.h"
#include "tape/io/files.h"

namespace ranktape::tape {
namespace {

// A rank's state takes about 5 KiB, and twice that while it is replaced.
constexpr uint64_t kMostReservedBytes = uint64_t{4} << 20;
constexpr uint64_t kReservedShareOfFreeSpace = 10;

std::filesystem::path reserve_in(const std::filesystem::path& recording) {
  return recording / kRequestsName / "reserve";
}

}  // namespace

void reserve_space(const std::filesystem::path& recording) {
  std::error_code error;
  const uint64_t bytes = std::min<uint64_t>(
      kMostReservedBytes, std::filesystem::space(recording, error).available / kReservedShareOfFreeSpace);
  const std::filesystem::path path = reserve_in(recording);
  mkdir(path.parent_path().c_str(), 0700);
  const Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (file && posix_fallocate(file.get(), 0, static_cast<off_t>(bytes)) != 0) unlink(path.c_str());
}

bool release_reserve_if_full(const std::filesystem::path& recording) {
  if (errno != ENOSPC && errno != EDQUOT) return false;
  // The reserve is emptied and becomes the mark, because a full disk may not allow a new file.
  const std::filesystem::path mark = recording / kDiskFullName;
  const std::filesystem::path reserve = reserve_in(recording);
  if (truncate(reserve.c_str(), 0) != 0 || rename(reserve.c_str(), mark.c_str()) != 0) {
    unlink(reserve.c_str());
    const Descriptor file(open(mark.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  }
  return true;
}

}  // namespace ranktape::tape
