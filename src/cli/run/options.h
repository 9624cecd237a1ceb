// The options of `run`. Each has an environment variable, so that a job that is recorded without `run` can
// set it.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "cli/run/group.h"
#include "watch/monitor.h"

namespace ranktape::cli {

struct OptionTexts {
  std::optional<std::string> directory;
  std::optional<std::string> hang_after;
  std::optional<std::string> on_hang;
  std::optional<std::string> keep;
  std::optional<std::string> repeat;
  std::optional<std::string> tape_size;
  std::optional<std::string> stack_signal;
  std::optional<std::string> on_finding;
  std::optional<std::string> inject;
  std::optional<std::string> seed;
  std::optional<std::string> own;
  std::optional<std::string> ignore;
  std::optional<std::string> strict;
  std::optional<std::string> pattern;
  std::optional<std::string> group;
};
struct OptionInfo {
  const char* flags;
  const char* variable;
  const char* value;  // null for a switch
  const char* help;
  std::optional<std::string> OptionTexts::*text;
  const char* separator = nullptr;  // between its values, if it may be given several times
};

extern const std::array<OptionInfo, 15> kRunOptions;

const char* variable_of(std::optional<std::string> OptionTexts::*text);

struct RunOptions {
  std::string directory;  // empty if none was given
  std::string pattern;    // likewise
  ReaderGroup group;
  watch::Policy policy;
  bool has_hang_after = false;
  std::optional<bool> keeps_all;  // the default is not the same without `run`
  uint64_t repeat = 0;            // zero if not given
  uint64_t tape_bytes = tape::kDefaultBytes;
  int stack_signal = 0;
  std::string on_finding;
  std::vector<std::string> rules;
  uint64_t seed = 1;  // of the first run
  std::vector<std::string> own;
  std::vector<std::string> ignored;
};

// What is not in `texts` comes from the environment, and then from `site`. Throws UserError. With
// `complaints`, a variable with a bad value is named there and left out.
RunOptions parse_options(OptionTexts texts, OptionTexts site = {},
                         std::vector<std::string>* complaints = nullptr);

// The same, of nothing but `site`.
RunOptions parse_site_options(OptionTexts site);

// Throws UserError if the option does not take this value.
void check_option(const OptionInfo& option, const std::string& value);

// The path that a pattern stands for here. Nothing if it is not valid.
std::optional<std::string> expanded_pattern(std::string_view pattern, std::string_view step);

// A time of a millisecond or more.
std::optional<uint64_t> parse_duration(std::string_view text);

// USR1, sigusr1, 10 and RTMIN+2.
std::optional<int> parse_signal(std::string_view text);

// Also removes the blanks around the text.
std::string lower_case(std::string_view text);

}  // namespace ranktape::cli
