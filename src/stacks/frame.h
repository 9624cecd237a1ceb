// What is known of a code address, and of a name that a binary defines.
#pragma once

#include <cstdint>
#include <string>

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
  bool is_python = false;  // its module is then its file, and its offset its line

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

}  // namespace ranktape::stacks
