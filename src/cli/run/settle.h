// What becomes of a recording that was made without `run`, once its job has ended.
#pragma once

#include "cli/run/options.h"

namespace ranktape::cli {

// Waits up to `patience_ns` for the other hosts. Then removes the recording if only those of failed jobs are
// wanted, or saves its synopsis. Gives that, unless the recording is gone or still in use.
std::optional<job::Synopsis> settle_recording(const std::filesystem::path& recording,
                                              const RunOptions& options, uint64_t patience_ns);

// The same once no task can start any more, so that one which is missing is not just late.
std::optional<job::Synopsis> settle_after_job(const std::filesystem::path& recording,
                                              const RunOptions& options, uint64_t patience_ns);

// A short task may be saved only after its recording has been removed. This removes such a host's copy,
// unless it has something to show.
void settle_kept_files(const std::filesystem::path& recording, const std::filesystem::path& tapes,
                       const RunOptions& options);

}  // namespace ranktape::cli
