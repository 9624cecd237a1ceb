// The search for a cure. It starts no job itself, and decides only what to run next.
#pragma once

#include "bisect/candidates.h"

namespace ranktape::bisect {

// One run of the job.
struct Run {
  enum class End : uint8_t { passed, failed, stopped };

  End end = End::passed;
  std::string how;       // it failed, or why it was stopped
  std::string obstacle;  // why the ranks did not get the settings
  Evidence evidence;     // if it failed
};

struct Bench {
  std::function<Run(const job::Settings&)> run;
  std::function<void(const std::string&)> tell;  // something that the user should know now
};

struct SearchLimits {
  std::optional<uint32_t> runs;  // in all
  bool spares_program = true;    // nothing is tried if the fault is certainly the program's
};

inline constexpr uint32_t kDefaultRuns = 300;
// Unless a number of runs is given, a job that passes so often in a row is taken not to fail.
inline constexpr uint32_t kPatience = 20;
// A cure is confirmed when the chance that it is luck is no more than this.
inline constexpr double kMostLuck = 0.01;

// The chance that the unchanged job, after that record, passes so many runs in a row. Before its first run,
// every rate of failure counts as equally likely.
double chance_to_pass(const job::Trial& unchanged, uint32_t runs);

// The cure's line is left to the caller.
job::Bisection search(const Bench& bench, const SearchLimits& limits);

}  // namespace ranktape::bisect
