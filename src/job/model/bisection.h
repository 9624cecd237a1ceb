// What `ranktape bisect` tried, and what came of it. It is kept with the recording of the unchanged job.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ranktape::job {

// Environment variables by name. One without a value is taken out of the environment.
using Settings = std::map<std::string, std::optional<std::string>>;

// All runs with the same settings.
struct Trial {
  Settings settings;
  std::string change;  // in words, as "leaving out Open MPI's osc/rdma"
  uint32_t runs = 0;
  uint32_t failures = 0;
  std::string failure;   // how its first failed run ended
  std::string obstacle;  // why the ranks did not get the settings. The runs then say nothing about them.
};

struct Cure {
  Settings settings;  // empty if there is no cure
  std::string change;
  std::string cost;
  std::string line;  // for a shell
  uint32_t runs = 0;
  double luck = 1;  // the chance that a setting without effect would have done as well
  bool is_confirmed = false;
};

struct Bisection {
  enum class Verdict : uint8_t { unfinished, cured, no_cure, no_failure, nothing_to_try, program };

  Verdict verdict = Verdict::unfinished;
  std::vector<Trial> trials;  // the unchanged job first. Empty if the job was not bisected.
  Cure cure;
  std::string stopped_by;  // what ended the search before its time
  uint32_t untried = 0;
  std::vector<std::string> notes;
};

}  // namespace ranktape::job
