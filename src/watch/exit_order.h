// The order in which processes exited. The kernel keeps it, also while the watcher has no processor.
#pragma once

#include <vector>

#include "tape/files.h"

namespace ranktape::watch {

class ExitOrder {
 public:
  ExitOrder();

  // The process is followed for as long as the result is open. It is not open before Linux 5.3.
  tape::Descriptor follow(int32_t pid) const;

  // The position of a process among those that have exited, or else the largest number.
  size_t position_of(int32_t pid);

 private:
  tape::Descriptor queue_;
  std::vector<int32_t> exited_;
};

}  // namespace ranktape::watch
