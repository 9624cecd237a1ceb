#include "stacks/core.h"

#include <fmt/format.h>
#include <gelf.h>
#include <sys/procfs.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "tape/format/processor.h"

namespace ranktape::stacks {
namespace {

constexpr uint64_t kMostNoteBytes = 256 << 20;
constexpr uint64_t kMostEnvironmentBytes = 8 << 20;
// NT_SIGINFO and NT_FILE, which old headers lack.
constexpr uint32_t kSignalNote = 0x53494749;
constexpr uint32_t kFilesNote = 0x46494c45;

template <typename T>
T take(std::string_view& bytes) {
  T value{};
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

}  // namespace

Core::Core(tape::Descriptor file) : file_(std::move(file)) {
  elf_version(EV_CURRENT);
  bytes = static_cast<uint64_t>(lseek(file_.get(), 0, SEEK_END));
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file_.get(), ELF_C_READ, nullptr), elf_end);
  GElf_Ehdr header{};
  if (!elf || gelf_getehdr(elf.get(), &header) == nullptr)
    throw UserError("its header is cut short or damaged");
  if (header.e_type != ET_CORE)
    throw UserError("it is a program or a library, and no core. To name a core's program, use --exe");
  if (header.e_machine != tape::processor::kMachine || gelf_getclass(elf.get()) != ELFCLASS64)
    throw UserError("it is a core of another kind of processor. Read it on a machine of that kind");
  whole_bytes = header.e_phoff + uint64_t{header.e_phnum} * header.e_phentsize;

  GElf_Phdr segment{};
  for (int i = 0; gelf_getphdr(elf.get(), i, &segment) != nullptr; i++) {
    whole_bytes = std::max(whole_bytes, segment.p_offset + segment.p_filesz);
    const uint64_t present = std::min(segment.p_filesz, bytes - std::min(bytes, segment.p_offset));
    if (segment.p_type == PT_LOAD) {
      loads_.push_back({segment.p_vaddr, segment.p_offset, present});
      const auto letter = [&](unsigned flag, char name) {
        return (segment.p_flags & flag) != 0 ? name : '-';
      };
      mappings.push_back({segment.p_vaddr,
                          segment.p_vaddr + segment.p_memsz,
                          {letter(PF_R, 'r'), letter(PF_W, 'w'), letter(PF_X, 'x'), 'p'}});
    }
    Elf_Data* notes = segment.p_type == PT_NOTE
                          ? elf_getdata_rawchunk(elf.get(), static_cast<int64_t>(segment.p_offset),
                                                 std::min(present, kMostNoteBytes), ELF_T_NHDR)
                          : nullptr;
    GElf_Nhdr note{};
    for (size_t at = 0, name = 0, contents = 0;
         notes != nullptr && (at = gelf_getnote(notes, at, &note, &name, &contents)) != 0;)
      if (const char* all = static_cast<const char*>(notes->d_buf);
          std::string_view(all + name, note.n_namesz).starts_with("CORE"))
        read_note(note.n_type, {all + contents, note.n_descsz});
  }

  std::sort(loads_.begin(), loads_.end(), [](const Load& a, const Load& b) { return a.address < b.address; });
  // gcore leaves out the mappings that it does not dump.
  std::map<uint64_t, Mapping> all = files_;
  for (const Mapping& mapping : mappings)
    all.try_emplace(mapping.low, mapping).first->second.permissions = mapping.permissions;
  mappings.clear();
  for (auto& [low, mapping] : all) mappings.push_back(std::move(mapping));
}

void Core::read_note(uint32_t type, std::string_view contents) {
  if (type == NT_PRSTATUS) {
    const auto status = take<elf_prstatus>(contents);
    tape::processor::SavedRegisters registers{};
    std::memcpy(&registers, status.pr_reg, sizeof registers);
    threads.push_back({status.pr_pid, tape::processor::registers_of(registers),
                       tape::processor::thread_pointer(registers)});
  } else if (type == NT_PRPSINFO) {
    const auto info = take<elf_prpsinfo>(contents);
    pid = info.pr_pid;
    parent_pid = info.pr_ppid;
    command.assign(info.pr_psargs, strnlen(info.pr_psargs, sizeof info.pr_psargs));
  } else if (type == kSignalNote && threads.size() <= 1) {
    signal = take<siginfo_t>(contents);
  } else if (type == kFilesNote) {
    read_files(contents);
  }
  while (type == NT_AUXV && !contents.empty()) {
    const auto entry = take<Elf64_auxv_t>(contents);
    auxiliary_[entry.a_type] = entry.a_un.a_val;
  }
}

// A count and a page size, then a range and an offset in pages for each file, then their names.
void Core::read_files(std::string_view contents) {
  using Entry = std::array<uint64_t, 3>;
  const auto [count, page] = take<std::array<uint64_t, 2>>(contents);
  if (count > contents.size() / sizeof(Entry)) return;
  std::string_view names = contents.substr(count * sizeof(Entry));
  for (uint64_t i = 0; i < count; i++) {
    const auto [low, high, offset] = take<Entry>(contents);
    const std::string_view name = names.substr(0, names.find('\0'));
    files_[low] = {low, high, "r--p", offset * page, std::string(name)};
    names.remove_prefix(std::min(names.size(), name.size() + 1));
  }
}

uint64_t Core::auxiliary(uint64_t type) const {
  const auto found = auxiliary_.find(type);
  return found != auxiliary_.end() ? found->second : 0;
}

std::string Core::bytes_at(uint64_t address, uint64_t most) const {
  const auto after =
      std::upper_bound(loads_.begin(), loads_.end(), address,
                       [](uint64_t wanted, const Load& load) { return wanted < load.address; });
  if (after == loads_.begin() || address - after[-1].address >= after[-1].bytes) return {};
  const uint64_t into = address - after[-1].address;
  std::string block(std::min(most, after[-1].bytes - into), '\0');
  block.resize(static_cast<size_t>(std::max<ssize_t>(
      pread(file_.get(), block.data(), block.size(), static_cast<off_t>(after[-1].offset + into)), 0)));
  return block;
}

bool Core::read(uint64_t address, std::span<std::byte> to) const {
  return bytes_at(address, to.size()).copy(reinterpret_cast<char*>(to.data()), to.size()) == to.size();
}

std::vector<uint64_t> Core::find(std::string_view wanted, uint64_t near, uint64_t most) const {
  std::vector<uint64_t> found;
  for (const Load& load : loads_) {
    const bool holds_it = near - load.address < load.bytes;
    if (!holds_it && load.bytes > most) continue;
    const uint64_t from = holds_it ? near - std::min(most, near - load.address) : load.address;
    const std::string contents = bytes_at(from, holds_it ? near - from : load.bytes);
    for (size_t at = 0; (at = contents.find(wanted, at)) != std::string::npos; at++)
      found.push_back(from + at);
  }
  return found;
}

std::string Core::vdso() const { return bytes_at(auxiliary(AT_SYSINFO_EHDR), 64 * tape::kPage); }

std::vector<tape::Binary> Core::binaries() const {
  std::vector<tape::Binary> all;
  for (const Mapping& mapping : mappings) {
    const bool is_vdso = mapping.low == auxiliary(AT_SYSINFO_EHDR);
    if (!is_vdso && (mapping.path.empty() || mapping.offset != 0 || binary_at(all, mapping.low) != nullptr))
      continue;
    std::optional<tape::Binary> binary =
        binary_from_headers(bytes_at(mapping.low, tape::kPage),
                            is_vdso ? "linux-vdso.so.1" : std::string(mapping.file()), mapping.low);
    if (binary) all.push_back(std::move(*binary));
  }
  std::stable_partition(all.begin(), all.end(), [&](const tape::Binary& one) {
    return auxiliary(AT_ENTRY) - one.low < one.high - one.low;
  });
  return all;
}

// The kernel puts the environment at the base of the stack, between the AT_RANDOM bytes and the AT_EXECFN
// name.
std::vector<std::string> Core::environment() const {
  const uint64_t low = auxiliary(AT_RANDOM);
  const std::string block = bytes_at(low, std::min(auxiliary(AT_EXECFN) - low, kMostEnvironmentBytes));
  std::vector<std::string> assignments;
  for (size_t at = 0; at < block.size(); at += std::strlen(&block[at]) + 1)
    if (std::strchr(&block[at], '=') != nullptr) assignments.emplace_back(&block[at]);
  return assignments;
}

std::string Core::maps_text() const {
  std::string text;
  for (const Mapping& mapping : mappings)
    text += fmt::format(
        "{:x}-{:x} {} {:x} 0:0 0 {}\n", mapping.low, mapping.high, mapping.permissions, mapping.offset,
        mapping.contains(auxiliary(AT_RANDOM)) ? "[stack]" : mapping.path.substr(0, mapping.path.find('\n')));
  return text;
}

}  // namespace ranktape::stacks
