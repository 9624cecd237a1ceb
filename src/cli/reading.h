// What the reading commands share.
#pragma once

#include "job/recording.h"

namespace ranktape::cli {

// Throws UserError for one that is no directory.
const std::vector<std::string>& checked_directories(const std::vector<std::string>& directories);

// Shows nothing unless stderr is a terminal and the reading is slow.
job::Progress progress_on_terminal();

// A live job is first asked for its latest events, and unless those are what is read, for its stacks.
job::Job open_recording(const std::filesystem::path& path, stacks::Symbols& symbols, job::Depth depth);

}  // namespace ranktape::cli
