// Carries bytes through a launcher's output. A launcher mixes its processes' streams and may label their
// lines, so the bytes travel as short lines, each with its sender, its offset and a checksum.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ranktape::cli {

// False if they could not be written.
bool send_framed(int descriptor, uint64_t sender, std::string_view bytes);

class FramedReader {
 public:
  // Says whether the line was one of a payload.
  bool take(std::string_view line);
  // One for each sender. It holds nothing if a line of that sender is missing.
  std::vector<std::optional<std::string>> payloads() const;

 private:
  struct Payload {
    uint64_t bytes = 0;
    std::map<uint64_t, std::string> pieces;
  };
  std::map<uint64_t, Payload> payloads_;
};

}  // namespace ranktape::cli
