// The group of --group, which may read a recording.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

namespace ranktape::cli {

struct ReaderGroup {
  std::string name;  // empty if the recording is private
  gid_t id = 0;
};

// A name, a number, or "none".
std::optional<ReaderGroup> parse_group(std::string_view text);

// Gives what to tell the user if it fails, which never stops a job.
std::optional<std::string> open_to_group(const std::filesystem::path& recording, const ReaderGroup& group);

}  // namespace ranktape::cli
