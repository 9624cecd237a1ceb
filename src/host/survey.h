// Looks around processes at one moment. What they have in common is read only once.
#pragma once

#include <map>
#include <optional>

#include "tape/terms/surroundings.h"

namespace ranktape::host {

class Survey {
 public:
  tape::Surroundings around(int32_t pid);
  // Those that get no answer come first.
  std::vector<tape::Socket> sockets_of(int32_t pid, size_t most = 256);

 private:
  std::vector<tape::Child> children_of(int32_t pid);

  std::map<std::string, std::map<uint64_t, tape::Socket>> sockets_;  // by network namespace
  std::optional<std::multimap<int32_t, tape::Child>> children_;      // by parent
};

// The size of the mappings that a child of fork() does not get. Reading it is slow for a large process.
uint64_t unforked_bytes(int32_t pid);

}  // namespace ranktape::host
