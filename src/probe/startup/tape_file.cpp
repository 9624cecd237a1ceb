#include "probe/startup/tape_file.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <sys/file.h>
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/page_size.h"
#include "probe/startup/identity.h"
#include "probe/startup/layout.h"
#include "tape/format/variables.h"

namespace ranktape::probe {
namespace {

constexpr int kAttempts = 5;
constexpr int kLowestDescriptor = 100;  // out of the way of programs that expect the low numbers
constexpr uint64_t kShareOfFreeSpace = 10;

constinit Path tape_path{};
constinit int tape_descriptor = -1;
constinit struct stat tape_status {};

bool is_still_the_tape(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && status.st_ino == tape_status.st_ino &&
         status.st_dev == tape_status.st_dev;
}

// Anyone can plant a name in /dev/shm, so only a real directory of our own is used.
int open_private_directory(const Path& path) {
  if (mkdir(path.data(), 0700) != 0 && errno != EEXIST) return -1;
  const int directory = open_raw(path.data(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  struct stat status {};
  if (directory < 0 ||
      (fstat(directory, &status) == 0 && status.st_uid == geteuid() && (status.st_mode & 077) == 0))
    return directory;
  close_raw(directory);
  errno = EACCES;
  return -1;
}

// Ranks start at once and cannot see each other's tapes yet, so each also keeps to its own share.
uint64_t affordable_bytes(int directory) {
  struct statvfs space {};
  if (fstatvfs(directory, &space) != 0) return 0;
  uint64_t taken = 0;
  for_each_name(directory, [&](const char* name) {
    struct stat status {};
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
      taken += static_cast<uint64_t>(status.st_size);
  });
  const uint64_t budget = (space.f_bavail * space.f_frsize + taken) / kShareOfFreeSpace;
  return std::min({budget - std::min(budget, taken), budget / ranks_on_host(), file_size_limit()});
}

int create_file(const Path& tapes, uint64_t& bytes) {
  const int directory = open_private_directory(tapes);
  if (directory < 0) return -1;
  bytes = std::min(bytes, affordable_bytes(directory)) / page_bytes() * page_bytes();
  close_raw(directory);
  errno = ENOSPC;
  if (bytes < tape::kLeastBytes) return -1;
  format_into(tape_path, "%s/%d-%lx", tapes.data(), recorder.pid, tape::clock_ns());
  return open_raw(tape_path.data(), O_RDWR | O_CREAT | O_EXCL);
}

// A core leaves out shared mappings of files, but holds all of a private one in which a page has been
// written. Its other pages go on showing the file.
void map_for_cores(int file, uint64_t bytes) {
  auto* twin = static_cast<volatile char*>(map_raw(nullptr, bytes, MAP_PRIVATE | MAP_NORESERVE, file));
  if (twin == nullptr) return;
  twin[bytes - 1] = 1;
  syscall(SYS_madvise, twin, bytes, MADV_DONTFORK);
}

}  // namespace

bool create_tape(const Path& recording, Path& tapes, Trouble& trouble) {
  const char* tmpdir = getenv(tape::kTmpdirVariable);
  if (tmpdir == nullptr || tmpdir[0] == '\0') tmpdir = tape::kDefaultTmpdir;
  const char* job = getenv(tape::kJobVariable);
  format_into(tapes, tape::kTapeDirFormat, tmpdir, geteuid(),
              tape::job_hash(recording.data(), job != nullptr ? job : ""));

  const char* size = getenv(tape::kTapeSizeVariable);
  uint64_t bytes = tape::kDefaultBytes;
  if (size != nullptr && size[0] != '\0') bytes = tape::parse_tape_size(size).value_or(0);
  if (bytes == 0)
    return fail(trouble, "%s must be a size from 512K to 1G, such as 4M", tape::kTapeSizeVariable);

  // A watcher that has seen its last process end removes the directory, perhaps just now.
  int file = create_file(tapes, bytes);
  for (int attempt = 1; file < 0 && errno == ENOENT && attempt < kAttempts; attempt++)
    file = create_file(tapes, bytes);
  // Every page is allocated now: a file system that filled up later would kill the rank with SIGBUS.
  if (file >= 0) errno = posix_fallocate(file, 0, static_cast<off_t>(bytes));
  void* mapping = file >= 0 && errno == 0 ? map_raw(nullptr, bytes, MAP_SHARED, file) : nullptr;
  if (mapping == nullptr) {
    fail(trouble,
         errno == ENOSPC ? "no room for a tape in %s, where tapes may take a tenth of the free space. "
                           "Set %s to another local directory"
                         : "cannot make a tape in %s: %m. Set %s to another local directory",
         tmpdir, tape::kTmpdirVariable);
    if (file >= 0) close_raw(file);
    return false;
  }
  // The lock lasts as long as the mapping, and so tells others that the tape is in use.
  flock(file, LOCK_SH);
  map_for_cores(file, bytes);
  fstat(file, &tape_status);
  tape_descriptor = fcntl(file, F_DUPFD_CLOEXEC, kLowestDescriptor);
  if (tape_descriptor < 0) tape_descriptor = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close_raw(file);
  recorder.mapping = {static_cast<std::byte*>(mapping), bytes};
  recorder.tape = lay_out(recorder.mapping);
  return true;
}

bool publish_tape(Trouble& trouble) {
  Path published;
  format_into(published, "%s%s", tape_path.data(), tape::kTapeSuffix);
  if (rename(tape_path.data(), published.data()) != 0) return fail(trouble, "cannot rename the tape: %m");
  tape_path = published;
  return true;
}

void discard_tape(const Path& tapes) {
  close_tape_descriptor();
  if (tape_path[0] != '\0') unlink(tape_path.data());
  rmdir(tapes.data());
  if (!recorder.mapping.empty()) map_anonymous(recorder.mapping.size(), recorder.mapping.data());
}

bool copy_into_tape(void* to, uint64_t from, size_t bytes) {
  // The program may have closed the descriptor, and have a file of its own under that number.
  if (!is_still_the_tape(tape_descriptor)) tape_descriptor = open_raw(tape_path.data(), O_RDWR | O_NOFOLLOW);
  if (!is_still_the_tape(tape_descriptor) || file_size_limit() < recorder.mapping.size()) return false;
  const ptrdiff_t offset = static_cast<std::byte*>(to) - recorder.mapping.data();
  return syscall(SYS_pwrite64, tape_descriptor, from, bytes, offset) == static_cast<long>(bytes);
}

void close_tape_descriptor() {
  if (is_still_the_tape(tape_descriptor)) close_raw(tape_descriptor);
  tape_descriptor = -1;
}

}  // namespace ranktape::probe
