// The order in which processes closed their tapes, and so died. inotify keeps it even while the watcher gets
// no processor, and a dying process closes its tape before its launcher hears of the death and kills the
// others.
#pragma once

#include <vector>

#include "tape/io/files.h"

namespace ranktape::watch {

class ExitOrder {
 public:
  explicit ExitOrder(const std::filesystem::path& tapes);

  // From 0 for the first tape that was closed. SIZE_MAX for one that is still open.
  size_t position_of(const std::filesystem::path& tape);

  // Closing the queue blocks for up to 20 ms, which nobody waits for once the process has begun to exit.
  void leave_open_until_exit() { queue_.release(); }

 private:
  tape::Descriptor queue_;
  std::vector<std::string> closed_;
};

}  // namespace ranktape::watch
