// The settings and libraries in which ranks differ.
#pragma once

#include "diagnose/joins/rank_set.h"
#include "job/model/job.h"

namespace ranktape::diagnose {

struct SetupDifference {
  struct Choice {
    std::optional<std::string> value;  // of a library, its build id. Nothing where a variable is not set.
    Ranks ranks;
  };

  std::string name;  // of a variable, or as "libucp"
  bool is_library = false;
  std::vector<Choice> choices;  // the rarest first
};

// Only of what all ranks should agree in.
std::vector<SetupDifference> compare_setups(const job::Job& job, const job::World& world);

// What tells builds of a library apart: its build id, or else its size. Empty if neither is known.
std::string build_of(const tape::Binary& binary);

}  // namespace ranktape::diagnose
