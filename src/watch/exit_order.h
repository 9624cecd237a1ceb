// The order in which processes let go of their tapes. The kernel keeps it, also while the watcher has no
// processor, and a dying process does so before its launcher hears of it.
#pragma once

#include <vector>

#include "tape/io/files.h"

namespace ranktape::watch {

class ExitOrder {
 public:
  explicit ExitOrder(const std::filesystem::path& tapes);

  // Among the tapes that have been closed for good, or else the largest number.
  size_t position_of(const std::filesystem::path& tape);

 private:
  tape::Descriptor queue_;
  std::vector<std::string> closed_;
};

}  // namespace ranktape::watch
