#include "job/load/removal.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "tape/format/variables.h"
#include "tape/io/files.h"

namespace ranktape::job {
namespace {

constexpr int kRealDirectory = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

// A `run` that was killed leaves them.
void remove_left_requests(const tape::Descriptor& recording) {
  const tape::Descriptor requests(openat(recording.get(), tape::kRequestsName, kRealDirectory));
  if (!requests) return;
  for (const auto& path : tape::list_directory(fmt::format("/proc/self/fd/{}", requests.get())))
    if (const std::string name = path.filename();
        name == "reserve" || name == "inner-run" || name.find_first_not_of("0123456789") == 8)
      unlinkat(requests.get(), name.c_str(), 0);
  unlinkat(recording.get(), tape::kRequestsName, AT_REMOVEDIR);
}

}  // namespace

// Root may be at work in a user's directory, any part of whose path can have become a link since it was read.
// So all goes through descriptors, of the very directory that was found.
int remove_recording(const StoredRecording& recording, bool with_directory) {
  const tape::Descriptor directory(open(recording.path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status {};
  if (!directory || fstat(directory.get(), &status) != 0) return errno == ENOENT ? 0 : errno;
  if (status.st_dev != recording.device || status.st_ino != recording.inode) return ESTALE;
  // job.json goes last, so that what a failure leaves is still known for a recording.
  std::vector<std::string> files = recording.files;
  std::partition(files.begin(), files.end(), [](const std::string& name) { return name != kManifestName; });
  remove_left_requests(directory);
  for (const std::string& name : files)
    if (unlinkat(directory.get(), name.c_str(), 0) != 0 && errno != ENOENT) return errno;
  const tape::Descriptor parent(openat(directory.get(), "..", O_PATH | O_CLOEXEC));
  const std::filesystem::path name = (recording.path / "").parent_path().filename();
  if (with_directory && fstatat(parent.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
      status.st_ino == recording.inode)
    unlinkat(parent.get(), name.c_str(), AT_REMOVEDIR);
  return 0;
}

}  // namespace ranktape::job
