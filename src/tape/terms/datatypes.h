// Type signatures: the sequence of basic types in a datatype, without its gaps.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace ranktape::tape {

enum class TypeFamily : uint8_t { unknown, character, integer, natural, floating, complex, logical, byte };

struct BasicType {
  std::string_view name;  // without "MPI_"
  TypeFamily family;
};

// A tape holds the position of a row, so rows are only ever added at the end.
inline constexpr auto kBasicTypes = [] {
  using enum TypeFamily;
  // clang-format off
  return std::to_array<BasicType>({
      {"", unknown}, {"BYTE", byte}, {"PACKED", byte},
      {"CHAR", character}, {"WCHAR", character}, {"CHARACTER", character},
      {"SIGNED_CHAR", integer}, {"SHORT", integer}, {"INT", integer}, {"LONG", integer},
      {"LONG_LONG", integer}, {"LONG_LONG_INT", integer}, {"INT8_T", integer}, {"INT16_T", integer},
      {"INT32_T", integer}, {"INT64_T", integer}, {"AINT", integer}, {"OFFSET", integer}, {"COUNT", integer},
      {"INTEGER", integer}, {"INTEGER1", integer}, {"INTEGER2", integer}, {"INTEGER4", integer},
      {"INTEGER8", integer},
      {"UNSIGNED_CHAR", natural}, {"UNSIGNED_SHORT", natural}, {"UNSIGNED", natural},
      {"UNSIGNED_LONG", natural}, {"UNSIGNED_LONG_LONG", natural}, {"UINT8_T", natural},
      {"UINT16_T", natural}, {"UINT32_T", natural}, {"UINT64_T", natural},
      {"FLOAT", floating}, {"DOUBLE", floating}, {"LONG_DOUBLE", floating}, {"REAL", floating},
      {"DOUBLE_PRECISION", floating}, {"REAL4", floating}, {"REAL8", floating}, {"REAL16", floating},
      {"C_COMPLEX", complex}, {"C_FLOAT_COMPLEX", complex}, {"C_DOUBLE_COMPLEX", complex},
      {"C_LONG_DOUBLE_COMPLEX", complex}, {"CXX_FLOAT_COMPLEX", complex}, {"CXX_DOUBLE_COMPLEX", complex},
      {"COMPLEX", complex}, {"DOUBLE_COMPLEX", complex}, {"COMPLEX8", complex}, {"COMPLEX16", complex},
      {"C_BOOL", logical}, {"CXX_BOOL", logical}, {"LOGICAL", logical}});
  // clang-format on
}();

// Elements of one basic type in a row.
struct TypeRun {
  static constexpr uint32_t kEndless = UINT32_MAX;

  uint32_t count;
  uint16_t form;  // equal for basic types that match
  uint8_t basic;  // its row in kBasicTypes
  uint8_t bytes;  // of an element

  const BasicType& type() const { return kBasicTypes[basic < kBasicTypes.size() ? basic : 0]; }
};

// Of a datatype that is repeated without end, so it is the same for any count, and for a vector of that type.
struct Signature {
  uint64_t hash;                // nonzero
  uint64_t period_bytes;        // after which it repeats, at the latest
  std::array<TypeRun, 6> runs;  // the first few. Those not in use have no count

  bool is_uniform() const { return runs[0].count == TypeRun::kEndless; }
  // Whether it matches any other.
  bool is_untyped() const {
    return runs[0].type().family == TypeFamily::byte || runs[0].type().family == TypeFamily::unknown;
  }
};

// A signature's position in its rank's table. Zero stands for one that is not known.
using DatatypeId = uint16_t;

}  // namespace ranktape::tape
