// A process's memory map.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ranktape::stacks {

struct Mapping {
  uint64_t low = 0;
  uint64_t high = 0;
  std::string permissions;
  uint64_t offset = 0;
  std::string path;       // or a name such as [stack]
  uint64_t identity = 0;  // of its file, comparable with Segment::identity

  bool contains(uint64_t address) const { return address >= low && address < high; }
  bool is_deleted() const { return path.ends_with(kDeleted); }
  std::string_view file() const {
    return std::string_view(path).substr(0, path.size() - (is_deleted() ? kDeleted.size() : 0));
  }

  static constexpr std::string_view kDeleted = " (deleted)";
};

const Mapping* mapping_at(std::span<const Mapping> maps, uint64_t address);

// Reads the format of a process's maps file.
std::vector<Mapping> parse_maps(std::string_view text);

}  // namespace ranktape::stacks
