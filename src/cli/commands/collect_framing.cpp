#include "cli/commands/collect_framing.h"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <cstring>

#include "tape/format/variables.h"
#include "tape/io/files.h"

namespace ranktape::cli {
namespace {

constexpr std::string_view kMark = "@ranktape-part ";

struct Frame {
  uint64_t check;
  uint64_t sender;
  uint64_t bytes;
  uint64_t offset;
  std::array<char, 216> piece;

  std::string_view all() const { return {reinterpret_cast<const char*>(this), sizeof(Frame)}; }
  uint64_t expected_check() const { return hash_text(all().substr(sizeof check)); }
};

// Launchers read output in blocks whose size is a power of two, so a line of 512 bytes is never split between
// two blocks. srun also cuts lines of more than 1,024 bytes.
static_assert(kMark.size() + 2 * sizeof(Frame) + 1 == 512);

}  // namespace

bool send_framed(int descriptor, uint64_t sender, std::string_view bytes) {
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(Frame::piece)) {
    Frame frame{0, sender, bytes.size(), offset, {}};
    bytes.copy(frame.piece.data(), frame.piece.size(), offset);
    frame.check = frame.expected_check();
    const std::span all(reinterpret_cast<const uint8_t*>(&frame), sizeof frame);
    if (!tape::write_all(descriptor, fmt::format("{}{:02x}\n", kMark, fmt::join(all, "")))) return false;
  }
  return true;
}

bool FramedReader::take(std::string_view line) {
  const size_t at = line.find(kMark);
  if (at == std::string_view::npos) return false;
  line.remove_prefix(at + kMark.size());
  std::array<uint8_t, sizeof(Frame)> bytes{};
  for (size_t i = 0; i < bytes.size() && 2 * i + 1 < line.size(); i++)
    std::from_chars(&line[2 * i], &line[2 * i] + 2, bytes[i], 16);
  if (const auto frame = std::bit_cast<Frame>(bytes); frame.check == frame.expected_check()) {
    payloads_[frame.sender].bytes = frame.bytes;
    payloads_[frame.sender].pieces[frame.offset].assign(frame.piece.data(), frame.piece.size());
  }
  return true;
}

std::vector<std::optional<std::string>> FramedReader::payloads() const {
  std::vector<std::optional<std::string>> all;
  for (const auto& [sender, payload] : payloads_) {
    std::string bytes;
    for (const auto& [offset, piece] : payload.pieces)
      if (offset == bytes.size()) bytes += piece;
    all.push_back(bytes.size() >= payload.bytes ? std::optional(bytes.substr(0, payload.bytes))
                                                : std::nullopt);
  }
  return all;
}

}  // namespace ranktape::cli
