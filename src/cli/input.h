// What the reading commands share.
#pragma once

#include "cli/commands/commands.h"
#include "job/load/recording.h"

namespace ranktape::cli {

// Throws UserError for a directory or a file that is none.
stacks::Search search_of(const InputOptions& input);

// Shows nothing unless stderr is a terminal and the reading is slow.
job::Progress progress_on_terminal();

// A live job is first asked for its latest events, and unless those are what is read, for its stacks.
job::Job open_input(const std::vector<std::string>& paths, stacks::Symbols& symbols, job::Depth depth);

}  // namespace ranktape::cli
