// Patterns for the path of a recording, with the symbols of Slurm's file names. Nothing here allocates,
// because ranks use it too.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <span>

#include "tape/format/launcher.h"

namespace ranktape::tape {

inline constexpr std::array kJobIdVariables = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"};
inline constexpr const char* kArrayJobVariable = "SLURM_ARRAY_JOB_ID";
inline constexpr const char* kArrayIndexVariable = "SLURM_ARRAY_TASK_ID";
inline constexpr const char* kPatternSymbols = "%j, %J, %s, %A, %a, %u, %x and %%";

// Empty if none is set.
inline std::string_view first_variable(std::span<const char* const> names) {
  for (const char* name : names)
    if (const char* value = getenv(name); value != nullptr && value[0] != '\0') return value;
  return {};
}

// Under mpirun, the steps are those of its daemons, and differ from host to host.
inline std::string_view own_step() {
  const char* step = getenv("SLURM_STEP_ID");
  return step != nullptr && launcher_rank_of(getenv).launcher == Launcher::slurm ? step : "batch";
}

class PathWriter {
 public:
  explicit PathWriter(std::span<char> room) : room_(room) {}

  void put(char letter) {
    if (used_ < room_.size()) room_[used_] = letter;
    used_++;
  }

  // A value, such as a job's name, stays within one part of the path, and is safe as a word of a shell.
  void put_value(std::string_view value, size_t width) {
    if (value.empty()) value = "none";
    if (value.find_first_not_of("0123456789") == std::string_view::npos)
      for (size_t digits = value.size(); digits < width; digits++) put('0');
    for (size_t i = 0; i < std::min(value.size(), kLongestValue); i++) {
      const char letter = value[i];
      const bool is_plain = (lower(letter) >= 'a' && lower(letter) <= 'z') ||
                            (letter >= '0' && letter <= '9') || (letter & 0x80) != 0 ||
                            (i != 0 && (letter == '.' || letter == '-'));
      put(is_plain ? letter : '_');
    }
  }

  // False if the path did not fit.
  bool finish() {
    put('\0');
    return used_ <= room_.size();
  }

 private:
  static constexpr size_t kLongestValue = 64;
  std::span<char> room_;
  size_t used_ = 0;
};

// The user's name comes from the environment, because a rank must not load the modules of NSS.
inline bool put_symbol(PathWriter& path, char symbol, size_t width, std::string_view step) {
  const std::string_view job = first_variable(kJobIdVariables);
  std::array<char, 16> user_id{};
  snprintf(user_id.data(), user_id.size(), "%u", geteuid());
  const auto put = [&](std::initializer_list<const char*> names, std::string_view otherwise) {
    const std::string_view value = first_variable(names);
    path.put_value(value.empty() ? otherwise : value, width);
    return true;
  };
  switch (symbol) {
    case 'j': return put({}, job);
    case 'A': return put({kArrayJobVariable}, job);
    case 'a': return put({kArrayIndexVariable, "PBS_ARRAY_INDEX", "LSB_JOBINDEX"}, "");
    case 'u': return put({"SLURM_JOB_USER", "USER", "LOGNAME"}, user_id.data());
    case 'x': return put({"SLURM_JOB_NAME", "PBS_JOBNAME", "LSB_JOBNAME"}, "");
    case '%': path.put('%'); return true;
    case 'J':
      put({}, job);
      path.put('.');
      [[fallthrough]];
    case 's':
      if (step == "*") {
        path.put('*');
        return true;
      }
      return put({}, step);
    default: return false;
  }
}

// False if the pattern has an unknown symbol, or the path does not fit. A `step` of * gives a wildcard.
inline bool expand_pattern(std::string_view pattern, std::string_view step, std::span<char> room) {
  constexpr size_t kWidest = 10;
  PathWriter path(room);
  for (size_t i = 0; i < pattern.size(); i++) {
    if (pattern[i] != '%') {
      path.put(pattern[i]);
      continue;
    }
    size_t width = 0;
    while (++i < pattern.size() && pattern[i] >= '0' && pattern[i] <= '9')
      width = std::min(width * 10 + static_cast<size_t>(pattern[i] - '0'), kWidest);
    if (i == pattern.size() || !put_symbol(path, pattern[i], width, step)) return false;
  }
  return path.finish();
}

}  // namespace ranktape::tape
