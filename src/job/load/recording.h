// Reads a recording's directory, live or saved, into the model.
#pragma once

#include "job/load/assembly.h"

namespace ranktape::job {

// Throws UserError if `recording` is none, or is of a newer format.
void add_recording(Assembly& assembly, const std::filesystem::path& recording, Depth depth,
                   const Progress& progress = {});
// The same, for a job of its own. `symbols` must outlive it.
Job read_recording(const std::filesystem::path& recording, stacks::Symbols& symbols,
                   Depth depth = Depth::tables, const Progress& progress = {});

// That of this process, if a host may still be writing.
tape::FileClock clock_for(const std::filesystem::path& recording);

// Changes when a host writes, or the monitor does.
uint64_t fingerprint_of(const std::filesystem::path& recording);

// Copies what is saved into a new directory. Throws UserError, and then leaves none.
void copy_recording(const std::filesystem::path& recording, const std::filesystem::path& to);

bool holds_recording(const std::filesystem::path& directory);

// Whether a file is one that ranktape writes into a recording.
bool is_recording_file(const std::filesystem::path& path);

// The hosts whose watchers have not finished, and are still heard from.
std::vector<tape::HostView> live_hosts(const std::filesystem::path& recording);

}  // namespace ranktape::job
