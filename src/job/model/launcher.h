// A launcher that cannot start its ranks, or lives on after they have ended well, as the monitor saw it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tape/terms/surroundings.h"

namespace ranktape::job {

struct LingeringLauncher {
  // A process that a rank has left behind, with one of the launcher's pipes, sockets or terminals.
  struct Holder {
    int32_t pid = 0;
    std::string name;
    int32_t rank = -1;                 // that it came from
    std::vector<int32_t> descriptors;  // its own numbers for what it holds
  };

  // A daemon, or the remote shell that is to start one. If its connect does not go unanswered and it has not
  // ended, its daemon has not connected back to the launcher.
  struct Starter {
    int32_t pid = 0;
    std::string name;
    std::string destination;  // the host that a remote shell was given
    tape::Socket unanswered;
    int32_t wait_status = 0;
  };

  int32_t world = 0;
  std::string host;
  int32_t pid = 0;
  std::string name;
  uint64_t lingered_ns = 0;
  std::vector<Holder> holders;
  std::vector<Starter> starters;
  // Of one that has started nothing at all.
  bool is_alone = false;
  std::vector<std::string> calls;  // on the stack of its first thread, the outermost first
  std::vector<tape::Socket> connections;

  bool is_at_start() const { return is_alone || !starters.empty(); }
};

}  // namespace ranktape::job
