// The programs and libraries of a process: where they are mapped, and whether a file is still the same.
#pragma once

#include <libelf.h>

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stacks/mapping.h"
#include "tape/format/observation.h"
#include "tape/io/files.h"
#include "tape/io/reader.h"

namespace ranktape::stacks {

tape::Binary binary_of(const tape::Tape& tape, const tape::Module& module);

// Those in the tape's list that are still loaded.
std::vector<tape::Binary> binaries_of(const tape::Tape& tape);

// The executable files in `maps` that are not among `known`.
std::vector<tape::Binary> other_binaries(std::span<const Mapping> maps, std::span<const tape::Binary> known);

// The binaries of a live process. Their ELF headers are read from its memory, so this works even if a file
// has been replaced since it was loaded.
std::vector<tape::Binary> mapped_binaries(int32_t pid, std::span<const Mapping> maps);

// The binary whose first page, which holds its headers, was mapped at `low`. Nothing if the page is not the
// start of an ELF file.
std::optional<tape::Binary> binary_from_headers(std::string page, const std::string& path, uint64_t low);

std::vector<uint8_t> build_id_bytes(const tape::Binary& binary);
// Empty if the file has none, or is no ELF file.
std::string build_id_of(const std::string& path);

const tape::Binary* binary_at(std::span<const tape::Binary> binaries, uint64_t address);

// Opens `path` only if it holds the very build that was mapped.
tape::Descriptor open_same_build(const std::string& path, const tape::Binary& binary);

// A function or variable in a binary's dynamic symbol table.
struct Export {
  uint64_t address = 0;     // in the process
  uint64_t first_word = 0;  // in the file
};

// Those of `names` that the binary defines.
std::map<std::string, Export, std::less<>> exports_of(const tape::Descriptor& file,
                                                      const tape::Binary& binary,
                                                      std::span<const std::string_view> names);

}  // namespace ranktape::stacks
