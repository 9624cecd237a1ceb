// Reads a recording's directory, live or saved, into the model.
#pragma once

#include "job/model.h"

namespace ranktape::job {

enum class Depth : uint8_t { tables, events };

// `symbols` must outlive the job. Throws UserError if `recording` is none, or is of a newer format.
Job read_recording(const std::filesystem::path& recording, stacks::Symbols& symbols,
                   Depth depth = Depth::tables);

bool holds_recording(const std::filesystem::path& directory);

// Whether a file is one that ranktape writes into a recording.
bool is_recording_file(const std::filesystem::path& path);

// The hosts whose watchers have not finished, and are still heard from.
std::vector<tape::HostView> live_hosts(const std::filesystem::path& recording);

}  // namespace ranktape::job
