// Which interfaces work between all hosts, and the settings that keep a job to them.
#pragma once

#include <map>
#include <set>
#include <span>

#include "check/results.h"

namespace ranktape::check {

// All paths to the interfaces of one name.
struct InterfaceTally {
  size_t paths = 0;
  std::vector<Path> failed;
};

struct InterfaceVerdict {
  std::map<std::string, InterfaceTally> by_name;
  // An interface fails between two ranks that another one joins.
  bool has_stray = false;
  // Empty unless there is such an interface, and a choice that avoids it.
  std::map<std::string, std::string> settings;
};

InterfaceVerdict judge_interfaces(std::span<const Link> links);

}  // namespace ranktape::check
