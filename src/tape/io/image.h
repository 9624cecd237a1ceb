// Makes images: small tapes that hold one part of a process's tape, without unused entries.
#pragma once

#include <string>

#include "tape/io/reader.h"

namespace ranktape::tape {

class Image {
 public:
  // Empty sections are left out.
  template <typename Entries>
  Image& add(SectionKind kind, const Entries& entries) {
    return add(kind, {reinterpret_cast<const char*>(entries.data()), entries.size() * sizeof entries[0]},
               sizeof entries[0]);
  }
  Image& add(SectionKind kind, std::string_view entries, uint32_t entry_bytes);
  std::string finish();

 private:
  Header header_{kMagic, kVersion, 0, {}};
  std::string bytes_ = std::string(sizeof(Header), '\0');
};

// The offsets at which a file's written pages begin and end.
using Extents = std::vector<std::pair<uint64_t, uint64_t>>;

// Copies one part of a tape that is still being written, and leaves out torn entries. `directory` comes from
// read_directory(). Only the extents in `written` are read, which are a small part of most tapes.
std::string copy_part(std::string_view live, std::span<const Section> directory, Part part,
                      const Extents& written);

// With `is_summary`, the tables that are needed only to name and explain a finding are left out.
Image tables_image(const Tape& tape, bool is_summary = false);
std::string ending_image(const Tape& tape);

}  // namespace ranktape::tape
