#include "tape/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "tape/error.h"
#include "tape/futex.h"

namespace ranktape::tape {
namespace {

constexpr uint32_t kMostMembers = uint32_t{1} << 24;
// Entries that claim to be far smaller than ours would multiply the memory that reading takes.
constexpr size_t kMostGrowth = 4;

template <typename Entry>
void read_entries(std::string_view image, const Section& section, std::vector<Entry>& entries) {
  if (section.entry_bytes * kMostGrowth < sizeof(Entry))
    throw UserError("a table has entries of a wrong size");
  entries.reserve(entries.size() + section.count);
  for (uint64_t i = 0; i < section.count; i++) {
    const char* from = image.data() + section.offset + i * section.entry_bytes;
    uint64_t used = 1;
    if (section.sparse != 0) std::memcpy(&used, from, sizeof used);
    if (used != 0)
      std::memcpy(static_cast<void*>(&entries.emplace_back()), from,
                  std::min<size_t>(section.entry_bytes, sizeof(Entry)));
  }
}

template <typename Entry>
void read_single(std::string_view image, const Section& section, Entry& entry) {
  std::vector<Entry> entries;
  read_entries(image, section, entries);
  entry = entries.empty() ? Entry{} : entries.front();
}

void read_ring(std::string_view image, const Section& section, Tape& tape) {
  Ring ring{section.kind, {}};
  read_entries(image, section, ring.events);
  std::sort(ring.events.begin(), ring.events.end(),
            [](const Event& a, const Event& b) { return a.number < b.number; });
  if (!ring.events.empty()) tape.rings.push_back(std::move(ring));
}

// An entry is whole if its first word is the same before and after the copy.
void copy_used_entries(const char* from, const Section& section, std::string& to) {
  for (uint64_t i = 0; i < section.count; i++, from += section.entry_bytes) {
    const auto& first_word = *reinterpret_cast<const uint64_t*>(from);
    const uint64_t before = load(first_word);
    if (before == 0) continue;
    to.append(from, section.entry_bytes);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (load(first_word) != before) to.resize(to.size() - section.entry_bytes);
  }
}

void copy_up_to_last_used(const char* from, const Section& section, std::string& to) {
  const std::string_view all(from, section.count * section.entry_bytes);
  const size_t used = all.find_last_not_of('\0') + 1;
  to.append(all.substr(0, (used + section.entry_bytes - 1) / section.entry_bytes * section.entry_bytes));
}

}  // namespace

std::string_view Tape::text_at(uint64_t offset) const {
  return offset < text.size() ? std::string_view(text.c_str() + offset) : std::string_view();
}

std::vector<int32_t> Tape::members(const Group& group) const {
  std::vector<int32_t> ranks;
  if (group.range_count == 0 || group.size > kMostMembers ||
      uint64_t{group.first_range} + group.range_count > ranges.size())
    return ranks;
  const Range* first = &ranges[group.first_range];
  for (uint32_t position = 0; position < group.size; position++)
    ranks.push_back(member_at(first, first + group.range_count, static_cast<int32_t>(position)));
  return ranks;
}

std::vector<Section> read_directory(std::string_view image) {
  Header header{};
  if (image.size() < sizeof header) throw UserError("the tape is cut short");
  std::memcpy(&header, image.data(), sizeof header);
  if (header.magic != kMagic) throw UserError("this is not a tape");
  if (header.version > kVersion)
    throw UserError(
        fmt::format("the tape has format {}, and this ranktape reads up to {}; use a newer ranktape",
                    header.version, kVersion));
  if (header.section_count > header.sections.size()) throw UserError("the tape's directory is damaged");
  std::vector<Section> sections(header.sections.begin(), header.sections.begin() + header.section_count);
  uint64_t end = sizeof header;
  for (const Section& section : sections) {
    const bool aligned = section.offset % 8 == 0 && (section.sparse == 0 || section.entry_bytes % 8 == 0);
    if (!aligned || section.entry_bytes == 0 || section.offset < end || section.offset > image.size() ||
        section.count > (image.size() - section.offset) / section.entry_bytes)
      throw UserError("a table lies outside the tape");
    end = section.offset + section.count * section.entry_bytes;
  }
  return sections;
}

void read_image(std::string_view image, Tape& tape) {
  for (const Section& section : read_directory(image)) {
    const std::string_view bytes = image.substr(section.offset, section.count * section.entry_bytes);
    switch (section.kind) {
      case SectionKind::process: read_single(image, section, tape.process); break;
      case SectionKind::text: tape.text = bytes; break;
      case SectionKind::threads: read_entries(image, section, tape.threads); break;
      case SectionKind::requests: read_entries(image, section, tape.requests); break;
      case SectionKind::channels:
      case SectionKind::channel_totals: read_entries(image, section, tape.channels); break;
      case SectionKind::comms: read_entries(image, section, tape.comms); break;
      case SectionKind::ranges: read_entries(image, section, tape.ranges); break;
      case SectionKind::locks: read_entries(image, section, tape.locks); break;
      case SectionKind::modules: read_entries(image, section, tape.modules); break;
      case SectionKind::workers: read_entries(image, section, tape.workers); break;
      case SectionKind::endpoints: read_entries(image, section, tape.endpoints); break;
      case SectionKind::segments: read_entries(image, section, tape.segments); break;
      case SectionKind::mkeys: read_entries(image, section, tape.mkeys); break;
      case SectionKind::flushes: read_entries(image, section, tape.flushes); break;
      case SectionKind::accesses: read_entries(image, section, tape.accesses); break;
      case SectionKind::incidents: read_entries(image, section, tape.incidents); break;
      case SectionKind::ending: read_single(image, section, tape.ending); break;
      case SectionKind::ending_stack: read_entries(image, section, tape.ending_stack); break;
      case SectionKind::ending_maps: tape.ending_maps = bytes.substr(0, bytes.find('\0')); break;
      case SectionKind::thread_ring:
      case SectionKind::shared_ring:
      case SectionKind::rare_ring: read_ring(image, section, tape); break;
      default: break;
    }
  }
}

std::string copy_part(std::string_view live, std::span<const Section> directory, Part part) {
  Header header{kMagic, kVersion, 0, {}};
  std::string image(sizeof header, '\0');
  for (Section section : directory) {
    if (section.part != part) continue;
    const char* from = live.data() + section.offset;
    image.resize((image.size() + 7) / 8 * 8);
    section.offset = image.size();
    (section.sparse != 0 ? copy_used_entries : copy_up_to_last_used)(from, section, image);
    section.count = (image.size() - section.offset) / section.entry_bytes;
    header.sections[header.section_count++] = section;
  }
  std::memcpy(image.data(), &header, sizeof header);
  return image;
}

}  // namespace ranktape::tape
