// Files of records. Each is compressed and checksummed on its own, so that damage to one spares the others.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tape/io/files.h"

namespace ranktape::tape {

enum class RecordKind : uint16_t { host, view, tables, ending, events, summaries, facts, symbols };

void append_record(std::string& file, RecordKind kind, size_t process, std::string_view plain);

// A file, or a stretch of one that is already open.
struct FilePart {
  std::filesystem::path path;
  std::shared_ptr<const Descriptor> holder;
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

// On failure it returns nothing, and leaves the reason in errno.
std::optional<std::string> read_part(const FilePart& part);

struct Record {
  RecordKind kind;
  uint32_t process;
  uint64_t at;     // of its header
  uint64_t bytes;  // of its zstd frame
};

class RecordFile {
 public:
  // Leaves the reason in errno if it is not open.
  explicit RecordFile(FilePart part);
  bool is_open() const { return static_cast<bool>(*part_.holder); }

  // The record after `earlier`, or the first. Throws UserError for one of a newer format.
  std::optional<Record> next(const std::optional<Record>& earlier);
  // Throws UserError.
  std::string unpack(const Record& record);
  const FilePart& part() const { return part_; }
  uint64_t size() const { return part_.bytes; }

  std::vector<std::string> damage;

 private:
  std::string read(uint64_t at, uint64_t bytes) const;
  uint64_t find_header(uint64_t from) const;

  FilePart part_;
  uint64_t allowance_ = 0;
};

}  // namespace ranktape::tape
