// What becomes of a recording that was made without `run`, once its job has ended.
#pragma once

#include "cli/run/options.h"

namespace ranktape::cli {

// Waits up to `patience_ns` for the other hosts. Then removes the recording if only those of failed jobs are
// wanted, or saves its synopsis. Gives that, unless the recording is gone or still in use.
std::optional<job::Synopsis> settle_recording(const std::filesystem::path& recording,
                                              const RunOptions& options, uint64_t patience_ns);

}  // namespace ranktape::cli
