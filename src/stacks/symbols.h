// Names code addresses: function, file and line, with inlined calls.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "stacks/frame.h"
#include "stacks/search.h"
#include "tape/format/observation.h"

namespace ranktape::stacks {

// Threads may share it. What it has once given stays valid.
class Symbols {
 public:
  explicit Symbols(Search search = {});
  ~Symbols();

  // Innermost first, and never empty.
  const std::vector<Frame>& frames_at(const tape::Binary& binary, uint64_t address);

  std::span<const Symbol> symbols_of(const tape::Binary& binary);

  // The files that were needed, and are missing or no longer the same.
  std::vector<std::string> notes() const;

  const Search& search() const { return search_; }

  // All that has been looked up so far, for use where the binaries are not. `restore` throws if it is
  // damaged.
  std::vector<std::string> saved() const;
  void restore(std::string_view one);

 private:
  struct File;
  File& file_for(const tape::Binary& binary);

  mutable std::mutex mutex_;
  Search search_;
  std::map<std::string, std::unique_ptr<File>> files_;
  std::vector<std::string> notes_;
};

}  // namespace ranktape::stacks
