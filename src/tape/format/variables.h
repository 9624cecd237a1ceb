// The RANKTAPE_* variables and the names of files, on which recorder, watcher and `run` agree.
// Nothing here allocates, because ranks use it too.
#pragma once

#include <sys/stat.h>

#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "base/parse.h"
#include "tape/format/tape.h"
#include "tape/terms/runtime.h"

namespace ranktape::tape {

inline constexpr const char* kDirVariable = "RANKTAPE_DIR";
inline constexpr const char* kPatternVariable = "RANKTAPE_OUTPUT_PATTERN";  // if there is no RANKTAPE_DIR
inline constexpr const char* kDisableVariable = "RANKTAPE_DISABLE";
inline constexpr const char* kTmpdirVariable = "RANKTAPE_TMPDIR";
inline constexpr const char* kTapeSizeVariable = "RANKTAPE_TAPE_SIZE";
inline constexpr const char* kJobVariable = "RANKTAPE_JOB";  // set by `run`, which is then the monitor

inline constexpr const char* kStrictVariable = "RANKTAPE_STRICT";
inline constexpr const char* kInjectVariable = "RANKTAPE_INJECT";
inline constexpr const char* kSeedVariable = "RANKTAPE_SEED";
// The variables that have to be forwarded to ranks on other hosts.
inline constexpr std::array kForwarded = {
    "LD_PRELOAD",     kDirVariable,    kJobVariable,  kTmpdirVariable, kTapeSizeVariable,
    kDisableVariable, kInjectVariable, kSeedVariable, kStrictVariable, kPatternVariable};

// Null if the variable is unset or empty.
inline const char* given_variable(const char* name) {
  const char* value = getenv(name);
  return value != nullptr && value[0] != '\0' ? value : nullptr;
}

inline bool is_recording_wanted() {
  return (given_variable(kDirVariable) != nullptr || given_variable(kPatternVariable) != nullptr) &&
         !is_switched_on(getenv(kDisableVariable));
}

inline constexpr const char* kDefaultTmpdir = "/dev/shm";
inline constexpr const char* kTapeDirFormat = "%s/ranktape-%u-%016lx";  // tmpdir, user, job_hash()
inline constexpr const char* kTapeSuffix = ".tape";
inline constexpr const char* kWatcherLock = "watcher.lock";
inline constexpr int kWatcherLockDescriptor = 3;
inline constexpr const char* kRequestsName = "requests";  // a directory in a recording
inline constexpr const char* kKeptSuffix =
    ".kept";  // beside the tapes: what could not be saved in the recording
inline constexpr const char* kJobOutputName = "bisect-output.txt";  // in a recording of `bisect`
inline constexpr const char* kDiskFullName = "disk-was-full";       // an empty file in a recording
inline constexpr const char* kTroubleSuffix = ".trouble";  // in a recording: why a host's recorder is off

// Tells the tapes of two jobs on one host apart. A watcher knows processes by their ids, so each PID
// namespace needs its own too.
inline uint64_t job_hash(std::string_view recording, std::string_view job) {
  struct stat pid_namespace {};
  stat("/proc/self/ns/pid", &pid_namespace);
  return hash_text(job, hash_text(recording, pid_namespace.st_ino));
}

// 4194304, 4096K, 4M, 4mb and "4 MiB" are the same size.
constexpr std::optional<uint64_t> parse_size(std::string_view text) {
  text = trimmed(text);
  const std::optional<double> number = take_number(text);
  if (!number) return std::nullopt;
  text = trimmed(text);
  double bytes = *number;
  if (const size_t power = std::string_view("kmgt").find(text.empty() ? 'b' : lower(text.front()));
      power != std::string_view::npos) {
    bytes *= static_cast<double>(uint64_t{1024} << (10 * power));
    text.remove_prefix(same_word(text.substr(1), "ib") ? 2 : 1);
  }
  if (!text.empty() && !same_word(text, "b")) return std::nullopt;
  if (bytes > 0x1p63) return std::nullopt;
  return static_cast<uint64_t>(bytes);
}

// Sizes outside the limits give nothing.
constexpr std::optional<uint64_t> parse_tape_size(std::string_view text) {
  const std::optional<uint64_t> bytes = parse_size(text);
  return bytes >= kLeastBytes && bytes <= kMostBytes ? bytes : std::nullopt;
}

}  // namespace ranktape::tape
