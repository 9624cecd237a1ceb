#include "tape/io/readers.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/acl.h>

#include <algorithm>

#include "tape/format/variables.h"
#include "tape/io/files.h"
#include "tape/io/kept_files.h"

namespace ranktape::tape {
namespace {

namespace fs = std::filesystem;

constexpr int kOwnFileFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

// Only a member of a group may give it a file. Anybody may name it in an ACL, where the file system has them.
bool let_group_read(int file, gid_t group, bool is_directory) {
  if (fchown(file, static_cast<uid_t>(-1), group) == 0) return fchmod(file, is_directory ? 0750 : 0640) == 0;
  const std::string text =
      fmt::format("u::rw{0},g::---,g:{1}:r-{0},m::r-{0},o::---", is_directory ? 'x' : '-', group);
  const std::unique_ptr<void, int (*)(void*)> list(acl_from_text(text.c_str()), acl_free);
  return list && acl_set_fd(file, static_cast<acl_t>(list.get())) == 0;
}

bool is_own_file(const Descriptor& file) {
  struct stat status {};
  return fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid();
}

bool is_for_readers(const fs::path& name) {
  if (name.extension() == ".new") return is_for_readers(name.stem());
  return is_written_for_host(name) || name == "job.json" || name == "launcher.json" || name == kReadersName;
}

}  // namespace

bool share_recording(const fs::path& recording, gid_t group) {
  if (!replace_file(recording / kReadersName, fmt::format("{}\n", group))) return false;
  bool has_other_files = false;
  for (const fs::path& path : list_directory(recording)) {
    if (!is_for_readers(path.filename())) {
      has_other_files = has_other_files || path.filename() != kRequestsName;
    } else if (const Descriptor file(open(path.c_str(), kOwnFileFlags));
               is_own_file(file) && !let_group_read(file.get(), group, false)) {
      return false;
    }
  }
  return has_other_files || !is_own_directory(recording) ||
         let_group_read(Descriptor(open(recording.c_str(), kOwnFileFlags)).get(), group, true);
}

std::optional<gid_t> readers_of(const fs::path& directory) {
  // In a directory where others may write, their file must not open ours to them.
  const Descriptor readers(open((directory / kReadersName).c_str(), kOwnFileFlags));
  std::array<char, 16> text{};
  if (!readers || !is_own_file(readers) || read(readers.get(), text.data(), text.size() - 1) <= 0)
    return std::nullopt;
  return static_cast<gid_t>(std::strtoul(text.data(), nullptr, 10));
}

void share_new_file(const fs::path& directory, int file) {
  if (const std::optional<gid_t> group = readers_of(directory)) let_group_read(file, *group, false);
}

}  // namespace ranktape::tape
