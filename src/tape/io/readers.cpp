#include "tape/io/readers.h"

#include <acl/libacl.h>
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

using Acl = std::unique_ptr<std::remove_pointer_t<acl_t>, int (*)(void*)>;

Acl acl_for(gid_t group, bool is_directory) {
  const std::string text =
      fmt::format("u::rw{0},g::---,g:{1}:r-{0},m::r-{0},o::---", is_directory ? 'x' : '-', group);
  return {acl_from_text(text.c_str()), acl_free};
}

// Only a member of a group may give it a file. Anybody may name it in an ACL, where the file system has them.
bool let_group_read(int file, gid_t group, bool is_directory) {
  if (fchown(file, static_cast<uid_t>(-1), group) == 0) return fchmod(file, is_directory ? 0750 : 0640) == 0;
  const Acl list = acl_for(group, is_directory);
  return list && acl_set_fd(file, list.get()) == 0;
}

// A watcher in a user namespace cannot name the group, but its files can inherit it.
bool let_group_enter(const fs::path& recording, gid_t group) {
  const Descriptor directory(open(recording.c_str(), kOwnFileFlags));
  if (const Acl list = acl_for(group, true))
    acl_set_file(fmt::format("/proc/self/fd/{}", directory.get()).c_str(), ACL_TYPE_DEFAULT, list.get());
  return let_group_read(directory.get(), group, true);
}

// Whether its ACL has the form of acl_for(), so that the group's bits would open it to one named group alone.
bool has_inherited_group(int file) {
  const Acl list(acl_get_fd(file), acl_free);
  if (!list || acl_entries(list.get()) != 5) return false;
  const std::unique_ptr<char, int (*)(void*)> text(
      acl_to_any_text(list.get(), nullptr, ',', TEXT_ABBREVIATE | TEXT_NUMERIC_IDS), acl_free);
  return text && std::string_view(text.get()).starts_with("u::rw-,g::---,g:");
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
  const bool has_other_files = std::ranges::any_of(list_directory(recording), [](const fs::path& path) {
    return !is_for_readers(path.filename()) && path.filename() != kRequestsName;
  });
  // The directory comes first, so that no file is made between the two.
  if (!has_other_files && is_own_directory(recording) && !let_group_enter(recording, group)) return false;
  return std::ranges::all_of(list_directory(recording), [&](const fs::path& path) {
    if (!is_for_readers(path.filename())) return true;
    const Descriptor file(open(path.c_str(), kOwnFileFlags));
    return !is_own_file(file) || let_group_read(file.get(), group, false);
  });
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
  const std::optional<gid_t> group = readers_of(directory);
  if (group && !let_group_read(file, *group, false) && has_inherited_group(file)) fchmod(file, 0640);
}

}  // namespace ranktape::tape
