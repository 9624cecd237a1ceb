// Reads a recording's directory, live or saved, into the model.
#pragma once

#include "job/model.h"

namespace ranktape::job {

enum class Depth : uint8_t {
  glance,  // the tables, without even checking the events
  tables,
  events,
};

// Told after each file how many of them have been read.
using Progress = std::function<void(size_t done, size_t all)>;

// `symbols` must outlive the job. Throws UserError if `recording` is none, or is of a newer format.
Job read_recording(const std::filesystem::path& recording, stacks::Symbols& symbols,
                   Depth depth = Depth::tables, const Progress& progress = {});

// The events of one rank of a job that was read without them.
std::vector<tape::Ring> read_events(const Rank& rank);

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
