// The file that holds one host's part of a recording.
//
// It is a sequence of records, each compressed and checksummed on its own: the host, then each process's
// view, tables and ending, then each process's events. So a cut file loses history before it loses the
// diagnosis, and damage costs only the record that it hits.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tape/observation.h"
#include "tape/reader.h"

namespace ranktape::tape {

inline constexpr const char* kStateSuffix = ".state";  // rewritten while the job runs, and without events
inline constexpr const char* kSavedSuffix = ".tapes";  // written at a failure and at the end

struct ProcessImages {
  ProcessView view;
  std::string tables;  // these three come from copy_part()
  std::string ending;
  std::string events;
};

struct RecordedProcess {
  ProcessView view;
  Tape tape;
  uint32_t index = 0;  // in its file
};

struct HostFile {
  std::optional<HostView> host;
  std::vector<RecordedProcess> processes;
  std::vector<std::string> damage;
  bool lost_processes = false;
};

std::string encode_host_file(const HostView& host, std::span<const ProcessImages* const> processes);

// The bytes of a file without its events, or only those of one process. Skipped records are not checked. A
// file that is damaged is read whole. Leaves the reason in errno where it gives nothing.
std::optional<std::string> read_without_events(const std::filesystem::path& path);
std::optional<std::string> read_one_process(const std::filesystem::path& path, uint32_t index);

// Only the first record.
std::optional<HostView> decode_host(std::string_view bytes);

// Reads what is whole. Throws UserError only for a file of a newer format.
HostFile decode_host_file(std::string_view bytes, bool with_events);

}  // namespace ranktape::tape
