// Text that is built in place, such as a list of Python frames for the tape.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <string_view>

namespace ranktape::preload {

template <size_t kRoom>
class BoundedText {
 public:
  // Adds all the parts, or none.
  bool add(std::initializer_list<std::string_view> parts) {
    size_t needed = used_;
    for (const std::string_view part : parts) needed += part.size();
    if (needed > kRoom) return false;
    for (const std::string_view part : parts) used_ += part.copy(letters_.data() + used_, part.size());
    return true;
  }

  // In the form that tape/terms/python.h describes.
  bool add_frame(std::string_view function, std::string_view file, uint32_t line) {
    std::array<char, 16> digits{};
    std::to_chars(digits.begin(), digits.end() - 1, line);
    return add({digits.data(), "\t", function, "\t", file, "\n"});
  }

  void clear() { used_ = 0; }
  std::string_view view() const { return {letters_.data(), used_}; }

 private:
  std::array<char, kRoom> letters_{};
  size_t used_ = 0;
};

}  // namespace ranktape::preload
