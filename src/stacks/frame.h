// What is known of a code address, and of a name that a binary defines.
#pragma once

#include <cstdint>
#include <string>

namespace ranktape::stacks {

// `user` is all that is none of the others: the program, and libraries that the system did not install.
enum class Origin : uint8_t { user, system, runtime, recorder };

struct Frame {
  std::string function;  // empty where unknown, as is the file
  std::string file;
  int32_t line = 0;
  std::string module;
  uint64_t offset = 0;  // in the module, or the address itself outside any
  Origin origin = Origin::user;
  bool inlined = false;
  bool is_python = false;    // its module is then its file, and its offset its line
  bool is_borrowed = false;  // its source is another package's: an installed header, or a static library
  bool is_own = false;       // the program's own code. Only a whole stack tells; see job/model/own_code.h
  std::string callee;        // the function of a library that it calls, if its code names one

  bool is_in_libc() const;
  // Those of C, C++, Fortran and OpenMP, and the loader.
  bool is_in_language_library() const;
  bool is_in_openmp() const;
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
