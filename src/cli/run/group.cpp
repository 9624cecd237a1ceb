#include "cli/run/group.h"

#include <fmt/core.h>
#include <grp.h>

#include <cstring>

#include "base/parse.h"
#include "base/rank_lists.h"
#include "tape/io/readers.h"

namespace ranktape::cli {

std::optional<ReaderGroup> parse_group(std::string_view text) {
  const std::string name(trimmed(text));
  if (same_word(name, "none")) return ReaderGroup{};
  if (const group* entry = getgrnam(name.c_str())) return ReaderGroup{name, entry->gr_gid};
  if (const auto number = parse_number(name)) return ReaderGroup{name, static_cast<gid_t>(*number)};
  return std::nullopt;
}

std::optional<std::string> open_to_group(const std::filesystem::path& recording, const ReaderGroup& group) {
  if (group.name.empty() || tape::share_recording(recording, group.id)) return std::nullopt;
  return fmt::format(
      "cannot let the group {} read {}: {}. That takes a member of the group, or a file system with POSIX "
      "ACLs.",
      group.name, recording.native(), std::strerror(errno));
}

}  // namespace ranktape::cli
