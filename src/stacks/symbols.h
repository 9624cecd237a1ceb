// Names code addresses: function, file and line, with inlined calls.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "stacks/search.h"
#include "tape/observation.h"

namespace ranktape::stacks {

enum class Origin : uint8_t { user, system, runtime, recorder };

struct Frame {
  std::string function;  // empty where unknown, as is the file
  std::string file;
  int32_t line = 0;
  std::string module;
  uint64_t offset = 0;  // in the module, or the address itself outside any
  Origin origin = Origin::user;
  bool inlined = false;

  bool is_in_libc() const;
};

// A function or variable that a binary defines.
struct Symbol {
  std::string name;
  uint64_t offset = 0;
  uint64_t bytes = 0;
  bool is_function = false;
  bool is_exported = false;
  bool is_weak = false;

  std::string readable() const;
};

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
