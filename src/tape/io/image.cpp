#include "tape/io/image.h"

#include "tape/format/futex.h"

namespace ranktape::tape {
namespace {

// An entry is whole if its first word is the same before and after the copy. The words are read in their
// order, because a block is still being filled, and each of its cells is published by its own first word.
void copy_used_entries(const char* from, const char* end, uint32_t entry_bytes, std::string& to) {
  for (; from < end; from += entry_bytes) {
    const auto& first_word = *reinterpret_cast<const uint64_t*>(from);
    const uint64_t before = load(first_word);
    if (before == 0) continue;
    const size_t at = to.size();
    to.resize(at + entry_bytes);
    for (size_t offset = 0; offset < entry_bytes; offset += sizeof before) {
      const uint64_t word = load(*reinterpret_cast<const uint64_t*>(from + offset));
      std::memcpy(&to[at + offset], &word, sizeof word);
    }
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (load(first_word) != before) to.resize(at);
  }
}

std::string copy_section(std::string_view live, const Section& section, const Extents& written) {
  const uint64_t size = section.entry_bytes;
  const uint64_t end = section.offset + section.count * size;
  const char* first = live.data() + section.offset;
  std::string entries;
  uint64_t used = 0;
  for (const auto& [low, high] : written) {
    if (high <= section.offset || low >= end) continue;
    used = std::min(high, end) - section.offset;
    const uint64_t skipped = (std::max(low, section.offset) - section.offset + size - 1) / size * size;
    if (section.sparse != 0) copy_used_entries(first + skipped, first + used, section.entry_bytes, entries);
  }
  if (section.sparse != 0) return entries;
  used = std::string_view(first, used).find_last_not_of('\0') + 1;
  return {first, (used + size - 1) / size * size};
}

}  // namespace

Image& Image::add(SectionKind kind, std::string_view entries, uint32_t entry_bytes) {
  if (entries.empty()) return *this;
  bytes_.resize((bytes_.size() + 7) / 8 * 8);
  header_.sections.at(header_.section_count++) = {
      kind, {}, 0, entry_bytes, bytes_.size(), entries.size() / entry_bytes};
  bytes_.append(entries);
  return *this;
}

std::string Image::finish() {
  std::memcpy(bytes_.data(), &header_, sizeof header_);
  return std::move(bytes_);
}

std::string copy_part(std::string_view live, std::span<const Section> directory, Part part,
                      const Extents& written) {
  Image image;
  for (const Section& section : directory)
    // Cells refer to the descriptors, and so do threads.
    if (section.part == part || (part == Part::events && section.kind == SectionKind::descriptors))
      image.add(section.kind, copy_section(live, section, written), section.entry_bytes);
  return image.finish();
}

Image tables_image(const Tape& tape, bool is_summary) {
  Image image;
  image.add(SectionKind::process, std::array{tape.process}).add(SectionKind::threads, tape.threads);
  image.add(SectionKind::requests, tape.requests).add(SectionKind::channels, tape.channels);
  image.add(SectionKind::comms, tape.comms).add(SectionKind::ranges, tape.ranges);
  image.add(SectionKind::locks, tape.locks).add(SectionKind::workers, tape.workers);
  image.add(SectionKind::mkeys, tape.mkeys).add(SectionKind::flushes, tape.flushes);
  image.add(SectionKind::accesses, tape.accesses).add(SectionKind::incidents, tape.incidents);
  image.add(SectionKind::completions, tape.completions).add(SectionKind::injections, tape.injections);
  // The search for defects compares these among all ranks, once those have finalized.
  constexpr int32_t kMostCompared = 16 << 10;
  if (!is_summary || (tape.process.phase >= Phase::finalizing && tape.process.mpi_size <= kMostCompared)) {
    image.add(SectionKind::collective_counts, tape.collective_counts)
        .add(SectionKind::signatures, tape.signatures);
    image.add(SectionKind::typed_channels, tape.typed_channels)
        .add(SectionKind::object_counts, tape.object_counts);
  }
  if (is_summary) return image;
  image.add(SectionKind::text, tape.text).add(SectionKind::modules, tape.modules);
  image.add(SectionKind::endpoints, tape.endpoints).add(SectionKind::segments, tape.segments);
  image.add(SectionKind::event_sources, tape.event_sources).add(SectionKind::ucp_requests, tape.ucp_requests);
  image.add(SectionKind::ucp_sends, tape.ucp_sends).add(SectionKind::callers, tape.callers);
  return image;
}

std::string ending_image(const Tape& tape) {
  Image image;
  image.add(SectionKind::ending, std::array{tape.ending}).add(SectionKind::ending_stack, tape.ending_stack);
  return image.add(SectionKind::ending_maps, tape.ending_maps).finish();
}

}  // namespace ranktape::tape
