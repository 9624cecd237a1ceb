#include "job/model/finding.h"

#include <array>

namespace ranktape::job {

std::string_view name(Outcome outcome) {
  constexpr std::array kNames = {"running", "healthy", "hang", "crash", "error", "interrupted", "unknown"};
  return kNames[static_cast<size_t>(outcome)];
}

std::string_view name(Blame blame) {
  constexpr std::array kNames = {"unknown", "program", "library", "environment"};
  return kNames[static_cast<size_t>(blame)];
}

}  // namespace ranktape::job
