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
#include "tape/terms/host.h"

namespace ranktape::stacks {

// Thread-safe. The references that it returns stay valid for as long as it exists.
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

  // The results of all lookups so far, for use on a machine that lacks the binaries. `restore` takes one of
  // these strings, and throws if it is damaged.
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
