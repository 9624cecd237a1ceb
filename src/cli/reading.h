// What the reading commands share.
#pragma once

#include "job/recording.h"

namespace ranktape::cli {

// Throws UserError for one that is no directory.
const std::vector<std::string>& checked_directories(const std::vector<std::string>& directories);

// A live job is first asked for its stacks and its latest events.
job::Job open_recording(const std::filesystem::path& path, stacks::Symbols& symbols, job::Depth depth);

}  // namespace ranktape::cli
