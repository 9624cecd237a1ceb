#include "stacks/binaries.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <gelf.h>
#include <sys/stat.h>

#include <sys/sysmacros.h>
#include <algorithm>
#include <charconv>
#include <sstream>

#include "stacks/unwind.h"
#include "tape/format/clock.h"

namespace ranktape::stacks {
namespace {

// This runs for every frame of every rank, and {fmt} would take most of that time.
std::string hex_of(std::span<const uint8_t> bytes) {
  std::string text(2 * bytes.size(), '0');
  for (size_t i = 0; i < text.size(); i++)
    text[i] = "0123456789abcdef"[(bytes[i / 2] >> (i % 2 == 0 ? 4 : 0)) & 0xf];
  return text;
}

struct ElfFile {
  explicit ElfFile(const std::string& path) : file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    elf_version(EV_CURRENT);
    if (file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode))
      elf.reset(elf_begin(file.get(), ELF_C_READ, nullptr));
  }

  explicit ElfFile(std::span<char> image) {
    elf_version(EV_CURRENT);
    elf.reset(elf_memory(image.data(), image.size()));
  }

  bool is_valid() const { return elf && elf_kind(elf.get()) == ELF_K_ELF; }

  std::string build_id() const {
    const void* bytes = nullptr;
    const ssize_t count = std::max<ssize_t>(dwelf_elf_gnu_build_id(elf.get(), &bytes), 0);
    const auto* first = static_cast<const uint8_t*>(bytes);
    return hex_of({first, static_cast<size_t>(count)});
  }

  // The addresses that the file asks for, before its bias is added.
  std::pair<uint64_t, uint64_t> extent() const {
    std::pair<uint64_t, uint64_t> range{UINT64_MAX, 0};
    GElf_Phdr segment{};
    for (int i = 0; gelf_getphdr(elf.get(), i, &segment) != nullptr; i++) {
      if (segment.p_type != PT_LOAD) continue;
      range.first = std::min(range.first, segment.p_vaddr / tape::kPage * tape::kPage);
      range.second = std::max(range.second, segment.p_vaddr + segment.p_memsz);
    }
    return range;
  }

  tape::Descriptor file;
  struct stat status {};
  std::unique_ptr<Elf, decltype(&elf_end)> elf{nullptr, elf_end};
};

uint64_t first_word_of(const tape::Descriptor& file, Elf* elf, const GElf_Sym& symbol) {
  GElf_Shdr header{};
  uint64_t word = 0;
  if (gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &header) == nullptr || header.sh_type == SHT_NOBITS)
    return 0;
  const auto at = static_cast<off_t>(header.sh_offset + symbol.st_value - header.sh_addr);
  return pread(file.get(), &word, sizeof word, at) == sizeof word ? word : 0;
}

}  // namespace

std::vector<Mapping> parse_maps(std::string_view text) {
  std::vector<Mapping> maps;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    Mapping mapping;
    char dash = 0;
    unsigned major = 0;
    unsigned minor = 0;
    uint64_t inode = 0;
    if (!(fields >> std::hex >> mapping.low >> dash >> mapping.high >> mapping.permissions >>
          mapping.offset >> major >> dash >> minor >> std::dec >> inode))
      continue;
    mapping.identity = mix(makedev(major, minor), inode);
    std::getline(fields >> std::ws, mapping.path);
    maps.push_back(std::move(mapping));
  }
  return maps;
}

const Mapping* mapping_at(std::span<const Mapping> maps, uint64_t address) {
  const auto found =
      std::find_if(maps.begin(), maps.end(), [&](const Mapping& one) { return one.contains(address); });
  return found != maps.end() ? &*found : nullptr;
}

tape::Binary binary_of(const tape::Tape& tape, const tape::Module& module) {
  const std::span id(module.build_id.data(), std::min<size_t>(module.build_id_bytes, module.build_id.size()));
  return {std::string(tape.text_at(module.path)),
          hex_of(id),
          module.file_bytes,
          module.file_modified_ns,
          module.bias,
          module.low,
          module.high};
}

std::vector<tape::Binary> binaries_of(const tape::Tape& tape) {
  std::vector<tape::Binary> binaries;
  for (const tape::Module& module : tape.modules)
    if (module.unloaded == 0) binaries.push_back(binary_of(tape, module));
  return binaries;
}

std::vector<tape::Binary> other_binaries(std::span<const Mapping> maps, std::span<const tape::Binary> known) {
  std::vector<tape::Binary> binaries;
  const Mapping* first = nullptr;
  for (const Mapping& mapping : maps) {
    if (mapping.offset == 0 && mapping.path.starts_with('/')) first = &mapping;
    if (first == nullptr || first->path != mapping.path ||
        mapping.permissions.find('x') == std::string::npos || binary_at(known, mapping.low) != nullptr ||
        binary_at(binaries, mapping.low) != nullptr)
      continue;
    const ElfFile file(mapping.path);
    if (!file.is_valid()) continue;
    const auto [low, high] = file.extent();
    binaries.push_back({mapping.path, file.build_id(), static_cast<uint64_t>(file.status.st_size),
                        tape::to_ns(file.status.st_mtim), first->low - low, first->low,
                        first->low - low + high});
  }
  return binaries;
}

std::optional<tape::Binary> binary_from_headers(std::string page, const std::string& path, uint64_t low) {
  const ElfFile file{std::span(page)};
  if (!file.is_valid()) return std::nullopt;
  const auto [first, last] = file.extent();
  if (first >= last) return std::nullopt;
  return tape::Binary{path, file.build_id(), 0, 0, low - first, low, low - first + last};
}

std::vector<tape::Binary> mapped_binaries(int32_t pid, std::span<const Mapping> maps) {
  std::vector<tape::Binary> all;
  for (const Mapping& mapping : maps) {
    const bool is_vdso = mapping.path == "[vdso]";
    std::string page(tape::kPage, '\0');
    if (mapping.offset != 0 || !(is_vdso || mapping.path.starts_with('/')) ||
        !mapping.permissions.ends_with('p') || binary_at(all, mapping.low) != nullptr ||
        !read_memory(pid, mapping.low, std::as_writable_bytes(std::span(page))))
      continue;
    if (auto binary = binary_from_headers(
            std::move(page), is_vdso ? "linux-vdso.so.1" : std::string(mapping.file()), mapping.low))
      all.push_back(std::move(*binary));
  }
  return all;
}

std::vector<uint8_t> build_id_bytes(const tape::Binary& binary) {
  std::vector<uint8_t> bytes(binary.build_id.size() / 2);
  for (size_t i = 0; i < bytes.size(); i++)
    std::from_chars(&binary.build_id[2 * i], &binary.build_id[2 * i] + 2, bytes[i], 16);
  return bytes;
}

std::string build_id_of(const std::string& path) {
  const ElfFile file(path);
  return file.is_valid() ? file.build_id() : "";
}

const tape::Binary* binary_at(std::span<const tape::Binary> binaries, uint64_t address) {
  for (const tape::Binary& binary : binaries)
    if (address >= binary.low && address < binary.high) return &binary;
  return nullptr;
}

tape::Descriptor open_same_build(const std::string& path, const tape::Binary& binary) {
  ElfFile file(path);
  if (!file.is_valid() || file.build_id() != binary.build_id) return tape::Descriptor();
  // Without a build id, compare the size and modification time. A core records neither, so any file passes.
  const bool same = !binary.build_id.empty() || binary.file_bytes == 0 ||
                    (static_cast<uint64_t>(file.status.st_size) == binary.file_bytes &&
                     tape::to_ns(file.status.st_mtim) == binary.file_modified_ns);
  return same ? std::move(file.file) : tape::Descriptor();
}

std::map<std::string, Export, std::less<>> exports_of(const tape::Descriptor& file,
                                                      const tape::Binary& binary,
                                                      std::span<const std::string_view> names) {
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.get(), ELF_C_READ, nullptr), elf_end);
  std::map<std::string, Export, std::less<>> found;
  for (Elf_Scn* section = nullptr; elf && (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; i++) {
      const char* name = elf_strptr(elf.get(), header.sh_link, symbol.st_name);
      if (name != nullptr && symbol.st_shndx != SHN_UNDEF && std::ranges::count(names, name) != 0)
        found[name] = {binary.bias + symbol.st_value, first_word_of(file, elf.get(), symbol)};
    }
  }
  return found;
}

}  // namespace ranktape::stacks
