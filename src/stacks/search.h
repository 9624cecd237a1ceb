// Where the file of a binary may be found, when it is no longer where it ran.
#pragma once

#include "tape/io/files.h"
#include "tape/terms/host.h"

namespace ranktape::stacks {

struct Search {
  std::vector<std::string> directories;
  std::vector<std::string> executables;
  std::string sysroot;
  bool asks_servers = false;     // those in DEBUGINFOD_URLS
  std::vector<std::string> own;  // where the user says the program's own code is

  // The paths to try, the best first. `wants_code` leaves out files that have only debug information, which
  // are no use for unwinding.
  std::vector<std::string> candidates(const tape::Binary& binary, bool wants_code) const;
  // The first candidate that is the same build as the binary that ran. Empty if there is none.
  std::string find(const tape::Binary& binary, bool wants_code) const;
};

}  // namespace ranktape::stacks
