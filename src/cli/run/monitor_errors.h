// The monitor looks several times a second, and goes on after an error. This keeps it from repeating itself.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <set>
#include <string>

namespace ranktape::cli {

class MonitorErrors {
 public:
  // Nothing if the user has been told of this error, or of many others.
  std::optional<std::string> message_for(const std::exception& error) {
    if (told_.size() >= kMostTold || !told_.insert(error.what()).second) return std::nullopt;
    return fmt::format("cannot look at the job just now, and will keep trying: {}", error.what());
  }

 private:
  static constexpr size_t kMostTold = 5;

  std::set<std::string> told_;
};

}  // namespace ranktape::cli
