#include "tape/io/kept_files.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "tape/format/variables.h"
#include "tape/io/host_file.h"

namespace ranktape::tape {

bool is_own_directory(const std::filesystem::path& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & 077) == 0;
}

bool is_written_for_host(const std::filesystem::path& path) {
  constexpr size_t kIdDigits = 13;
  if (path.extension() != kStateSuffix && path.extension() != kSavedSuffix)
    return path.extension() == kTroubleSuffix || path.filename() == kDiskFullName;
  const std::string id = path.stem().extension();
  return id.size() > kIdDigits && id.find_first_not_of("0123456789abcdef", 1) == std::string::npos;
}

KeptFiles::KeptFiles(const std::filesystem::path& tapes) : directory_(tapes.native() + kKeptSuffix) {}

std::vector<std::filesystem::path> KeptFiles::list() const {
  return is_own_directory(directory_) ? list_directory(directory_) : std::vector<std::filesystem::path>();
}

bool KeptFiles::add(const std::function<bool()>& make_file) const {
  // Another process removes the directory if it finds it empty, perhaps just after it was made.
  constexpr int kAttempts = 3;
  for (int attempt = 0; attempt < kAttempts; attempt++) {
    if (mkdir(directory_.c_str(), 0700) != 0 && errno != EEXIST) return false;
    errno = EACCES;
    if (is_own_directory(directory_) && make_file()) return true;
    if (errno != ENOENT) break;
  }
  const int reason = errno;
  if (is_own_directory(directory_)) rmdir(directory_.c_str());
  errno = reason;
  return false;
}

bool KeptFiles::put(const std::string& name, std::string_view bytes) const {
  return add([&] { return replace_file(directory_ / name, bytes); });
}

bool KeptFiles::take(const std::filesystem::path& file) const {
  return add([&] { return rename(file.c_str(), (directory_ / file.filename()).c_str()) == 0; });
}

void KeptFiles::remove(const std::string& name) const {
  if (is_own_directory(directory_) && unlink((directory_ / name).c_str()) == 0) rmdir(directory_.c_str());
}

}  // namespace ranktape::tape
