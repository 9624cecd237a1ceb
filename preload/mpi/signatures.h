// The arithmetic of type signatures. A sequence of basic types is hashed as a polynomial, so that joining and
// repeating sequences takes a few multiplications, however long they are.
#pragma once

#include "tape/terms/datatypes.h"

namespace ranktape::preload {

class TypeSequence {
 public:
  // One that is not known, and so matches anything.
  static TypeSequence unknown();
  // `name` is that of a predefined datatype, which has so many bytes. With `by_name`, types match only if
  // they have the same name. Otherwise, also if they are of the same family and size, as int and int32_t are.
  static TypeSequence of_predefined(std::string_view name, uint64_t bytes, bool by_name);

  TypeSequence repeated(uint64_t count) const;
  void append(const TypeSequence& more);

  uint64_t bytes() const { return bytes_; }
  bool is_known() const { return is_known_; }
  // Needs one that is known and not empty.
  tape::Signature signature() const;

 private:
  static TypeSequence of_basic(std::string_view name, uint64_t bytes, bool by_name);
  void append_runs(const TypeSequence& more);

  uint64_t hash_ = 0;
  uint64_t power_ = 1;  // of the variable, by the number of elements
  uint64_t bytes_ = 0;
  decltype(tape::Signature::runs) runs_{};
  uint8_t run_count_ = 0;
  bool has_more_runs_ = false;
  bool is_known_ = true;
};

}  // namespace ranktape::preload
