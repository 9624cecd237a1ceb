// The subcommands, one file each. They give the exit status, and throw UserError.
#pragma once

#include "cli/options.h"

namespace ranktape::cli {

inline constexpr int kOwnFailure = 125;

int run(const OptionTexts& texts, const std::vector<std::string>& command);

struct ReportOptions {
  std::vector<std::string> paths;
  std::vector<std::string> debug_directories;
  bool json = false;
  bool internals = false;
  bool all_ranks = false;
};
int report(const ReportOptions& options);

struct TimelineOptions {
  std::string path;
  std::vector<std::string> debug_directories;
  std::string format = "text";
  std::optional<std::string> ranks;
  std::optional<std::string> layers;
  std::optional<std::string> events;
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::optional<std::string> last;
};
int timeline(const TimelineOptions& options);

struct TopOptions {
  std::optional<std::string> path;
  std::vector<std::string> debug_directories;
};
int top(const TopOptions& options);

// Started by the first recorded process of a host, never by hand.
int watch(const std::string& recording, const std::string& tapes);

}  // namespace ranktape::cli
