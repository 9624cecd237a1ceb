// OpenSHMEM has over a thousand functions, of which a program imports a few. Their names tell what they do.
#pragma once

#include <optional>
#include <string_view>

#include "preload/hook/interpose.h"
#include "tape/format/tape.h"

namespace ranktape::preload {

struct ShmemForm {
  enum class Passing : uint8_t { words, real, takes_long_double, gives_long_double };

  tape::Call call = tape::Call::none;
  // A letter for each argument that is an integer or a pointer:
  //   D S G   the remote dest, source and signal     n N   elements, as size_t or int   t p   stride and PE
  //   d s y w a collective's dest, source, pSync, pWrk     a l z k   its active set, and its root
  //   i c v   a variable, its comparison, a value    L     a lock
  //   o       the call does nothing if this is zero  e     the size of an element
  //   T       a team      X Y   new teams, by pointer      a u r   their start, stride and size
  //   x       a context   C     a new one, by pointer
  std::array<char, 12> letters{};
  uint8_t element_bytes = 0;
  bool is_signed = false;
  Passing passing = Passing::words;
};

// Nothing for a function that neither communicates nor blocks, or is not known.
std::optional<ShmemForm> shmem_form(std::string_view name);

// A region that the library registers while it starts.
void add_symmetric_segment(uint64_t address, uint64_t bytes);

// One call, from before the real function until after it.
class ShmemCall {
 public:
  // `frame` is an address in the caller's stack frame.
  ShmemCall(const ShmemForm& form, const Word* arguments, uint64_t site, const void* frame);
  // `result` is what the function has returned.
  void finish(Word result = 0);

 private:
  bool has(char letter) const { return letters_.find(letter) != std::string_view::npos; }
  Word at(char letter) const { return arguments_[letters_.find(letter)]; }
  int32_t integer(char letter) const { return static_cast<int32_t>(at(letter)); }
  uint64_t bytes() const;
  uint64_t place(char letter, uint64_t bytes) const;
  void note_objects_made() const;
  void begin_remote(tape::Operation& operation) const;
  void begin_collective(tape::Operation& operation) const;
  void begin_wait(tape::Operation& operation) const;
  bool has_found(Word result) const;

  const ShmemForm& form_;
  std::string_view letters_;
  const Word* arguments_;
  tape::Call name_;
  tape::Comm* team_ = nullptr;
  tape::Thread* thread_;  // null if the call is not recorded
};

}  // namespace ranktape::preload
