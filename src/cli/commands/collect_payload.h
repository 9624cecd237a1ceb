// What a host sends to `ranktape collect`, and the receipts that allow it to remove what it sent.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace ranktape::cli {

struct SentFile {
  std::string name;
  std::string bytes;
  uint64_t written_ns = 0;  // from time_written()
  // Otherwise the host found it under the recording's path, which may be the very directory of the collector.
  bool was_kept = false;
};

struct HostPayload {
  std::string host;
  std::vector<SentFile> files;
};

// A host's own files, and a job.json that the monitor had to keep there.
bool is_collected(const std::filesystem::path& path, bool was_kept);

std::string encode_payload(const HostPayload& payload);
HostPayload decode_payload(std::string_view bytes);

// Stands for exactly this name and these contents, so a file that has changed since is not covered.
std::string receipt_for(const SentFile& file);

// Orders the versions of one host's file, by that host's clock. Zero for a missing file, or one of another
// kind.
uint64_t time_written(const std::filesystem::path& path);

}  // namespace ranktape::cli
