// Where the file of a binary may be found, when it is no longer where it ran.
#pragma once

#include "tape/format/observation.h"
#include "tape/io/files.h"

namespace ranktape::stacks {

struct Search {
  std::vector<std::string> directories;
  std::vector<std::string> executables;
  std::string sysroot;
  bool asks_servers = false;  // those in DEBUGINFOD_URLS

  // The best first. A file with only debug information is no use for unwinding.
  std::vector<std::string> candidates(const tape::Binary& binary, bool wants_code) const;
  // The first that holds the very build that ran, or nothing.
  std::string find(const tape::Binary& binary, bool wants_code) const;
};

}  // namespace ranktape::stacks
