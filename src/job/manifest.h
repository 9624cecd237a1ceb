// job.json: what only the monitor knows about a job.
#pragma once

#include <filesystem>
#include <optional>

#include "job/finding.h"
#include "tape/format/clock.h"
#include "tape/format/observation.h"

namespace ranktape::job {

inline constexpr const char* kManifestName = "job.json";
inline constexpr uint64_t kDefaultHangAfter = 60 * kSecond;

struct Manifest {
  uint32_t version = tape::kVersion;
  std::vector<std::string> command;
  uint64_t hang_after_ns = kDefaultHangAfter;
  int32_t status = -1;         // of the command, as a shell gives it; negative while it runs
  int32_t command_signal = 0;  // that killed the command
  int32_t interrupt = 0;       // the first signal that asked `run` to stop
  bool ended_hang = false;
  bool is_snapshot = false;   // a copy that was made while the job ran
  uint64_t stop_time_ns = 0;  // since the epoch: when the job was first interrupted or told to end
  std::vector<Finding> withdrawn;
  tape::FileClock clock;  // the monitor's, in which times are given
  std::string tapes;      // their directory on each host
  std::string library;
  std::vector<std::string> rules;  // of --inject
  uint64_t seed = 0;
  std::vector<std::string> notes;  // of a bundle: what its recording lacked
  bool is_damaged = false;
};

// Throws UserError if it is damaged.
Manifest parse_manifest(std::string_view text);
std::string manifest_text(const Manifest& manifest);
// Nothing if there is none. Throws UserError if it is damaged.
std::optional<Manifest> read_manifest(const std::filesystem::path& recording);

// Leaves the reason for a failure in errno.
bool write_manifest(const std::filesystem::path& recording, const Manifest& manifest);

}  // namespace ranktape::job
