// A launcher that lives on after its ranks have ended well, as the monitor saw it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ranktape::job {

struct LingeringLauncher {
  // A process that a rank has left behind, with one of the launcher's pipes, sockets or terminals.
  struct Holder {
    int32_t pid = 0;
    std::string name;
    int32_t rank = -1;                 // that it came from
    std::vector<int32_t> descriptors;  // its own numbers for what it holds
  };

  int32_t world = 0;
  std::string host;
  int32_t pid = 0;
  std::string name;
  uint64_t lingered_ns = 0;
  std::vector<Holder> holders;
};

}  // namespace ranktape::job
