// Compressed files: bundles, and cores as systemd keeps them.
#pragma once

#include <functional>

#include "tape/io/records.h"

namespace ranktape::job {

inline constexpr uint64_t kMostBundleBytes = uint64_t{8} << 30;
inline constexpr size_t kMostBundleFiles = 100'000;

// All is unpacked into one temporary file that has no name. So the names in an archive are never used as
// paths, and nothing stays behind.
struct Unpacked {
  std::vector<tape::FilePart> members;  // of a bundle
  tape::Descriptor core = tape::Descriptor();
};

// Neither, if the file is something else. Throws UserError.
Unpacked unpack(const tape::Descriptor& file);

class ArchiveWriter {
 public:
  // These throw UserError. `path` is replaced only by finish().
  explicit ArchiveWriter(std::filesystem::path path);
  ArchiveWriter(const ArchiveWriter&) = delete;
  ArchiveWriter& operator=(const ArchiveWriter&) = delete;
  ~ArchiveWriter();
  void add(const std::string& name, std::string_view bytes);
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ranktape::job
