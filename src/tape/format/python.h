// Reads the frames of CPython from its memory, with no debug information. Nothing here allocates.
//
// Only frames and code objects are read: the names of functions and files, and the tables of lines. No
// variable is.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace ranktape::tape {

// Offsets of fields, by CPython's names for the structures that hold them.
struct PythonLayout {
  uint32_t minor = 0;  // 11 for Python 3.11
  struct {
    uint64_t interpreters;
  } runtime{};
  struct {
    uint64_t next, threads;
  } interpreter{};
  // `id` is the kernel's thread id, but in 3.10 the pthread_t. Up to 3.12, `cframe` leads to a list that has
  // an entry on the C stack for each run of the evaluation loop. In 3.11 and 3.12, `frame` is in that entry.
  struct {
    uint64_t next, id, frame, cframe;
  } thread{};
  // `instruction` is a pointer, but in 3.10 an index. In 3.11, `owner` is the flag `is_entry`.
  struct {
    uint64_t previous, code, instruction, owner;
  } frame{};
  struct {
    uint64_t file, name, lines, first_line, instructions;
  } code{};

  bool has_frame_in_cframe() const { return minor == 11 || minor == 12; }
};

inline constexpr uint32_t kOldestPython = 10;
inline constexpr uint32_t kNewestPython = 15;

// `version` is Py_Version, or zero: 3.11 was the first to export that, and 3.10 the first to export
// PyAIter_Check. This gives zero for an older one, and UINT32_MAX for one after 3.
constexpr uint32_t python_minor(uint64_t version, bool has_aiter_check) {
  if (version == 0) return has_aiter_check ? 10 : 0;
  return version >> 24 == 3 ? (version >> 16) & 0xff : UINT32_MAX;
}

// What a frame runs. `offset` is in bytes of the code's instructions, and negative before the first.
struct PythonPosition {
  uint64_t code = 0;
  int64_t offset = 0;

  auto operator<=>(const PythonPosition&) const = default;
};

// `Read` is called with an address and a span of bytes to fill, and says whether it could. Whatever cannot be
// read counts as zero, and every walk is bounded, so the memory may hold anything.
template <typename Read>
class PythonMemory {
 public:
  PythonMemory(const PythonLayout& layout, Read read) : layout_(layout), read_(read) {}

  template <typename Value = uint64_t>
  Value at(uint64_t address) const {
    Value value{};
    return read_(address, std::as_writable_bytes(std::span(&value, 1))) ? value : Value{};
  }

  // Nothing for a version that is not understood, or a free-threaded build. `runtime` is the address of
  // _PyRuntime, which since 3.13 begins with the offsets, because they change between patch releases.
  std::optional<PythonLayout> layout_of(uint32_t minor, uint64_t runtime) const {
    constexpr uint64_t kCookie = 0x7970677562656478;  // "xdebugpy"
    constexpr uint64_t kFreeThreadedAt = 16;
    constexpr auto kLayouts = std::to_array<PythonLayout>({
        {10, {32}, {0, 8}, {8, 176, 24, 48}, {24, 32, 96, 0}, {104, 112, 120, 40, 0}},
        {11, {40}, {0, 16}, {8, 160, 8, 56}, {48, 32, 56, 68}, {112, 120, 136, 72, 184}},
        {12, {40}, {0, 72}, {8, 144, 0, 56}, {8, 0, 56, 70}, {112, 120, 136, 68, 192}},
        // From here on, each number is the place in _Py_DebugOffsets that has the offset.
        {13, {40}, {64, 72}, {168, 200, 184, 0}, {232, 240, 248, 264}, {280, 288, 304, 312, 344}},
        {14, {40}, {64, 72}, {192, 224, 208, 0}, {256, 264, 272, 288}, {320, 328, 344, 352, 384}},
        {15, {40}, {64, 72}, {192, 248, 208, 0}, {320, 328, 336, 352}, {384, 392, 408, 416, 448}},
    });
    if (minor < kOldestPython || minor > kNewestPython) return std::nullopt;
    PythonLayout layout = kLayouts[minor - kOldestPython];
    if (minor < 13) return layout;
    if (at(runtime) != kCookie || at(runtime + kFreeThreadedAt) != 0) return std::nullopt;
    for (uint64_t* field :
         {&layout.runtime.interpreters, &layout.interpreter.next, &layout.interpreter.threads,
          &layout.thread.next, &layout.thread.id, &layout.thread.frame, &layout.frame.previous,
          &layout.frame.code, &layout.frame.instruction, &layout.frame.owner, &layout.code.file,
          &layout.code.name, &layout.code.lines, &layout.code.first_line, &layout.code.instructions})
      *field = at(runtime + *field);
    return layout;
  }

  // Calls `visit` with the address of each PyThreadState, of all interpreters.
  template <typename Visit>
  void for_each_thread(uint64_t runtime, Visit visit) const {
    size_t steps = 0;
    for (uint64_t one = at(runtime + layout_.runtime.interpreters); one != 0 && steps++ < kMostSteps;
         one = at(one + layout_.interpreter.next))
      for (uint64_t thread = at(one + layout_.interpreter.threads); thread != 0 && steps++ < kMostSteps;
           thread = at(thread + layout_.thread.next))
        visit(thread);
  }

  // Calls `visit` with the position of each frame of a thread, innermost first, for as long as it says so.
  // One run of the evaluation loop may have several frames. After them, `leave` gets an address in the C
  // stack frame of that run.
  template <typename Visit, typename Leave>
  void for_each_frame(uint64_t thread, Visit visit, Leave leave) const {
    const uint32_t minor = layout_.minor;
    uint64_t cframe = minor <= 12 ? at(thread + layout_.thread.cframe) : 0;
    uint64_t frame = at((layout_.has_frame_in_cframe() ? cframe : thread) + layout_.thread.frame);
    for (size_t steps = 0; frame != 0 && steps < kMostSteps; steps++) {
      if (is_of_loop(frame)) {
        leave(frame);
      } else if (!visit(position_of(frame))) {
        return;
      } else if (minor == 10 || (minor == 11 && at<uint8_t>(frame + layout_.frame.owner) != 0)) {
        leave(cframe);
        cframe = at(cframe + (minor == 10 ? 8 : 16));
      }
      frame = at(frame + layout_.frame.previous);
    }
  }

  uint64_t id_of(uint64_t thread) const { return at(thread + layout_.thread.id); }
  bool are_ids_handles() const { return layout_.minor == 10; }
  uint64_t type_of(uint64_t object) const { return at(object + 8); }

  // The interpreter runs some code of its own, such as the step that checks the result of __init__.
  bool is_from_source(uint64_t code) const { return at<int32_t>(code + layout_.code.first_line) != 0; }

  // Zero for an instruction that belongs to no line.
  int32_t line_of(PythonPosition position) const {
    constexpr uint64_t kLongestTable = 16 << 20;
    const auto first = at<uint32_t>(position.code + layout_.code.first_line);
    const uint64_t table = at(position.code + layout_.code.lines);
    const uint64_t begin = table + 32;
    const uint64_t end = begin + std::min(at(table + 16), kLongestTable);
    const uint32_t line = position.offset < 0   ? first
                          : layout_.minor == 10 ? line_in_pairs(begin, end, first, position.offset)
                                                : line_in_locations(begin, end, first, position.offset);
    return std::max(static_cast<int32_t>(line), 0);
  }

  // These give UTF-8, cut to the size of `room`.
  std::string_view name_of(uint64_t code, std::span<char> room) const {
    return text_of(at(code + layout_.code.name), room);
  }
  std::string_view file_of(uint64_t code, std::span<char> room) const {
    return text_of(at(code + layout_.code.file), room);
  }

  // Since 3.12, each run of the evaluation loop begins with a frame of its own, which runs no code.
  bool is_of_loop(uint64_t frame) const {
    constexpr uint8_t kOwnedByLoop = 3;
    return layout_.minor >= 12 && at<uint8_t>(frame + layout_.frame.owner) >= kOwnedByLoop;
  }

  PythonPosition position_of(uint64_t frame) const {
    // Since 3.14, the low bits of a reference are flags.
    const uint64_t code = at(frame + layout_.frame.code) & ~uint64_t{3};
    const uint64_t field = frame + layout_.frame.instruction;
    if (layout_.minor == 10) return {code, int64_t{at<int32_t>(field)} * 2};
    return {code, static_cast<int64_t>(at(field) - code - layout_.code.instructions)};
  }

 private:
  static constexpr size_t kMostSteps = 1 << 16;

  // The table of 3.10: a byte for the length of a stretch of code, and one for the change of the line.
  uint32_t line_in_pairs(uint64_t next, uint64_t end, uint32_t line, int64_t offset) const {
    for (; next + 1 < end; next += 2) {
      const auto change = at<int8_t>(next + 1);
      if (change != INT8_MIN) line += static_cast<uint32_t>(int32_t{change});
      if ((offset -= at<uint8_t>(next)) < 0) return change != INT8_MIN ? line : 0;
    }
    return 0;
  }

  // Since 3.11, an entry begins with a byte that has its top bit set, four bits for its form, and three for
  // its length. The bytes of columns, which follow, never have that bit.
  uint32_t line_in_locations(uint64_t next, uint64_t end, uint32_t line, int64_t offset) const {
    constexpr uint32_t kSameLine = 10;  // and the next two forms are for the next two lines
    constexpr uint32_t kAnyLine = 13;   // so is the next form
    constexpr uint32_t kNoLine = 15;
    for (; next < end; next++) {
      const uint32_t head = at<uint8_t>(next);
      if ((head & 0x80) == 0) continue;
      const uint32_t form = (head >> 3) & 15;
      if (form >= kSameLine && form < kAnyLine) line += form - kSameLine;
      if (form >= kAnyLine && form < kNoLine) line += signed_number_at(next + 1);
      if ((offset -= 2 * int64_t{(head & 7) + 1}) < 0) return form != kNoLine ? line : 0;
    }
    return 0;
  }

  // Six bits to a byte, the lowest first, and a seventh if more follow. The number's lowest bit is its sign.
  uint32_t signed_number_at(uint64_t next) const {
    uint32_t number = 0;
    for (uint32_t shift = 0, byte = 0x40; shift < 32 && (byte & 0x40) != 0; shift += 6) {
      byte = at<uint8_t>(next++);
      number |= (byte & 0x3f) << shift;
    }
    return (number & 1) != 0 ? -(number >> 1) : number >> 1;
  }

  std::string_view text_of(uint64_t object, std::span<char> room) const {
    const auto state = at<uint8_t>(object + 32);
    const uint64_t width = (state >> 2) & 7;
    const bool is_compact = (state & 0x20) != 0;
    const bool is_ascii = (state & 0x40) != 0;
    const uint64_t after_header = object + (layout_.minor <= 11      ? (is_ascii && is_compact ? 48 : 72)
                                            : is_ascii && is_compact ? 40
                                                                     : 56);
    const uint64_t letters = is_compact ? after_header : at(after_header);
    size_t used = 0;
    for (uint64_t i = 0, length = at(object + 16); i < length && used + 4 <= room.size(); i++) {
      const uint64_t where = letters + i * width;
      used += encode(width == 1   ? at<uint8_t>(where)
                     : width == 2 ? at<uint16_t>(where)
                                  : at<uint32_t>(where),
                     &room[used]);
    }
    return {room.data(), used};
  }

  static size_t encode(uint32_t letter, char* to) {
    // Python keeps the bytes of a path that is not UTF-8 as these surrogates.
    const bool is_byte = letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff);
    const size_t count = is_byte ? 1 : letter < 0x800 ? 2 : letter < 0x10000 ? 3 : 4;
    for (size_t i = count - 1; i > 0; i--, letter >>= 6) to[i] = static_cast<char>(0x80 | (letter & 0x3f));
    to[0] = static_cast<char>(is_byte ? letter : (0xff00U >> count) | letter);
    return count;
  }

  const PythonLayout& layout_;
  Read read_;
};

}  // namespace ranktape::tape
