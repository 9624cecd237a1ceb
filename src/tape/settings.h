// The RANKTAPE_* variables and the names of files, on which recorder, watcher and `run` agree.
// Nothing here allocates, because ranks use it too.
#pragma once

#include <cctype>
#include <cstdint>
#include <optional>
#include <string_view>

#include "tape/format.h"

namespace ranktape::tape {

inline constexpr const char* kDirVariable = "RANKTAPE_DIR";
inline constexpr const char* kDisableVariable = "RANKTAPE_DISABLE";
inline constexpr const char* kTmpdirVariable = "RANKTAPE_TMPDIR";
inline constexpr const char* kTapeSizeVariable = "RANKTAPE_TAPE_SIZE";
inline constexpr const char* kJobVariable = "RANKTAPE_JOB";  // set by `run`, which is then the monitor

inline constexpr const char* kInjectVariable = "RANKTAPE_INJECT";
inline constexpr const char* kSeedVariable = "RANKTAPE_SEED";
// What a rank on another host needs.
inline constexpr std::array kForwarded = {"LD_PRELOAD",    kDirVariable,      kJobVariable,
                                          kTmpdirVariable, kTapeSizeVariable, kDisableVariable,
                                          kInjectVariable, kSeedVariable};

inline constexpr const char* kDefaultTmpdir = "/dev/shm";
inline constexpr const char* kTapeDirFormat = "%s/ranktape-%u-%016lx";  // tmpdir, user, job_hash()
inline constexpr const char* kTapeSuffix = ".tape";
inline constexpr const char* kWatcherLock = "watcher.lock";
inline constexpr int kWatcherLockDescriptor = 3;
inline constexpr const char* kRequestsName = "requests";  // a directory in a recording
inline constexpr const char* kKeptSuffix =
    ".kept";  // beside the tapes: what could not be saved in the recording
inline constexpr const char* kTroubleSuffix = ".trouble";  // in a recording: why a host's recorder is off

constexpr uint64_t hash_text(std::string_view text, uint64_t seed = 0) {
  for (const char letter : text) seed = mix(seed, static_cast<unsigned char>(letter));
  return seed;
}

// Tells the tapes of two jobs on one host apart.
constexpr uint64_t job_hash(std::string_view recording, std::string_view job) {
  return hash_text(job, hash_text(recording));
}

constexpr bool is_blank(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

constexpr char lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

constexpr bool same_word(std::string_view text, std::string_view lower_case) {
  if (text.size() != lower_case.size()) return false;
  for (size_t i = 0; i < text.size(); i++)
    if (lower(text[i]) != lower_case[i]) return false;
  return true;
}

constexpr bool is_switched_on(const char* value) {
  const std::string_view text = trimmed(value != nullptr ? value : "");
  return !(text.empty() || text == "0" || same_word(text, "no") || same_word(text, "false") ||
           same_word(text, "off"));
}

// Takes a number such as 4 or 1.5 from the front of `text`.
constexpr std::optional<double> take_number(std::string_view& text) {
  double value = 0;
  double scale = 1;
  bool has_point = false;
  bool has_digit = false;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.front() == '.' && !has_point) {
      has_point = true;
    } else if (text.front() >= '0' && text.front() <= '9') {
      has_digit = true;
      value = value * 10 + (text.front() - '0');
      scale *= has_point ? 10 : 1;
    } else {
      break;
    }
  }
  return has_digit ? std::optional(value / scale) : std::nullopt;
}

constexpr std::optional<double> seconds_in(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 10> kUnits = {{{"ns", 1e-9},
                                                                           {"us", 1e-6},
                                                                           {"ms", 1e-3},
                                                                           {"sec", 1},
                                                                           {"second", 1},
                                                                           {"min", 60},
                                                                           {"minute", 60},
                                                                           {"hr", 3600},
                                                                           {"hour", 3600},
                                                                           {"day", 86400}}};
  if (unit.size() > 2 && lower(unit.back()) == 's') unit.remove_suffix(1);
  for (const auto& [name, seconds] : kUnits)
    if (same_word(unit, name) || (unit.size() == 1 && seconds >= 1 && lower(unit[0]) == name[0]))
      return seconds;
  return std::nullopt;
}

// 90, 90s, 1m30s, 1.5min and 1h 5m, in nanoseconds. A number without a unit stands alone, and means seconds.
constexpr std::optional<uint64_t> parse_time(std::string_view text) {
  constexpr double kLongest = 366 * 86400.0;
  double seconds = 0;
  text = trimmed(text);
  if (text.empty()) return std::nullopt;
  for (bool is_first = true; !text.empty(); is_first = false) {
    const std::optional<double> number = take_number(text);
    text = trimmed(text);
    size_t length = 0;
    while (length < text.size() && lower(text[length]) >= 'a' && lower(text[length]) <= 'z') length++;
    const std::optional<double> scale = is_first && text.empty() ? 1 : seconds_in(text.substr(0, length));
    if (!number || !scale) return std::nullopt;
    seconds += *number * *scale;
    text = trimmed(text.substr(length));
  }
  if (seconds > kLongest) return std::nullopt;
  return (static_cast<uint64_t>(seconds * 2e9) + 1) / 2;
}

// 4194304, 4096K, 4M, 4mb and "4 MiB" are the same size. Sizes outside the limits give nothing.
constexpr std::optional<uint64_t> parse_tape_size(std::string_view text) {
  text = trimmed(text);
  const std::optional<double> number = take_number(text);
  if (!number) return std::nullopt;
  text = trimmed(text);
  double bytes = *number;
  if (const size_t power = std::string_view("kmg").find(text.empty() ? 'b' : lower(text.front()));
      power != std::string_view::npos) {
    bytes *= static_cast<double>(uint64_t{1024} << (10 * power));
    text.remove_prefix(same_word(text.substr(1), "ib") ? 2 : 1);
  }
  if (!text.empty() && !same_word(text, "b")) return std::nullopt;
  if (bytes < kLeastBytes || bytes > kMostBytes) return std::nullopt;
  return static_cast<uint64_t>(bytes);
}

// Whether all ranks should have the same value of a variable. Launchers also pass each rank's own number and
// addresses in such variables, and logging changes nothing.
constexpr bool must_agree(std::string_view name) {
  for (const std::string_view word : {"HOSTNAME", "_LOG", "verbose"})
    if (name.find(word) != std::string_view::npos) return false;
  for (const std::string_view prefix :
       {"UCX_", "OMPI_MCA_pml", "OMPI_MCA_btl", "OMPI_MCA_mtl", "OMPI_MCA_osc", "OMPI_MCA_coll",
        "OMPI_MCA_spml", "OMPI_MCA_scoll", "MPIR_CVAR_", "SHMEM_SYMMETRIC", "FI_PROVIDER"})
    if (name.starts_with(prefix)) return true;
  return false;
}

constexpr bool is_launcher_name(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const std::string_view known :
       {"mpirun", "mpiexec", "orterun", "prterun", "oshrun", "shmemrun", "srun"})
    if (name.substr(0, name.find('.')) == known) return true;
  return false;
}

// Whether a library, by its file name, is part of MPI, OpenSHMEM, UCX or what they stand on.
constexpr bool is_runtime_library(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const std::string_view prefix :
       {"libmpi.",     "libmpi_",      "libmpich",  "libmpifort",    "libmpicxx",   "libopen-pal",
        "libopen-rte", "libopen-orte", "liboshmem", "libmca_",       "mca_",        "libpmi",
        "libucp.",     "libuct",       "libucs",    "libucm",        "libucc",      "libfabric.",
        "libibverbs.", "librdmacm.",   "libpsm",    "libinfinipath", "libranktape."})
    if (name.starts_with(prefix)) return true;
  return false;
}

}  // namespace ranktape::tape
