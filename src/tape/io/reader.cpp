#include "tape/io/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "tape/io/cells.h"

namespace ranktape::tape {
std::string_view Tape::text_at(uint64_t offset) const {
  return offset < text.size() ? std::string_view(text.c_str() + offset) : std::string_view();
}

std::vector<int32_t> Tape::members(const Group& group) const {
  std::vector<int32_t> ranks;
  if (group.range_count == 0 || group.size > static_cast<uint32_t>(kMostRanks) ||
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

namespace {

// Readers find each thread's call in its own entry.
void resolve_calls(std::vector<Thread>& threads, std::span<const CallDescriptor> descriptors) {
  for (Thread& thread : threads) {
    if (thread.descriptor == 0) continue;
    const auto found = std::ranges::find(
        descriptors, std::exchange(thread.descriptor, 0) - 1U,
        [](const CallDescriptor& one) { return one.id % (1U << CallDescriptor::kSlotBits); });
    if (found == descriptors.end()) {
      thread.unknown_requests = 1;
      continue;
    }
    thread.call = found->operation;
    if (role(thread.call.call) != Role::send_receive) thread.second = {};
  }
}

}  // namespace

void read_image(std::string_view image, Tape& tape) {
  std::vector<CallDescriptor> descriptors;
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
      case SectionKind::completions: read_entries(image, section, tape.completions); break;
      case SectionKind::injections: read_entries(image, section, tape.injections); break;
      case SectionKind::event_sources: read_entries(image, section, tape.event_sources); break;
      case SectionKind::ucp_requests: read_entries(image, section, tape.ucp_requests); break;
      case SectionKind::ucp_sends: read_entries(image, section, tape.ucp_sends); break;
      case SectionKind::callers: read_entries(image, section, tape.callers); break;
      case SectionKind::collective_counts: read_entries(image, section, tape.collective_counts); break;
      case SectionKind::signatures: read_entries(image, section, tape.signatures); break;
      case SectionKind::typed_channels: read_entries(image, section, tape.typed_channels); break;
      case SectionKind::object_counts: read_entries(image, section, tape.object_counts); break;
      case SectionKind::descriptors: read_entries(image, section, descriptors); break;
      default: break;
    }
  }
  resolve_calls(tape.threads, descriptors);
}

History read_history(std::string_view image) {
  const std::vector<Section> directory = read_directory(image);
  std::vector<Block> blocks;
  std::vector<CallDescriptor> descriptors;
  for (const Section& section : directory) {
    if (section.kind == SectionKind::blocks) read_entries(image, section, blocks);
    if (section.kind == SectionKind::descriptors) read_entries(image, section, descriptors);
  }
  History history = expand_cells(blocks, descriptors);
  std::vector<Event>& events = history.events;
  const auto is_earlier = [](const Event& a, const Event& b) { return a.time < b.time; };
  if (!std::ranges::is_sorted(events, is_earlier)) std::ranges::stable_sort(events, is_earlier);
  for (const Section& section : directory) {
    const auto before = static_cast<ptrdiff_t>(events.size());
    if (section.kind == SectionKind::history) read_single(image, section, history.overwritten);
    if (section.kind == SectionKind::events) read_entries(image, section, events);
    if (section.kind >= SectionKind::thread_ring && section.kind <= SectionKind::rare_ring) {
      read_entries(image, section, events);
      const auto oldest =
          std::min_element(events.begin() + before, events.end(),
                           [](const Event& a, const Event& b) { return a.number < b.number; });
      if (oldest != events.end() && oldest->number > 1)
        history.overwritten = {history.overwritten.count + oldest->number - 1,
                               std::max(history.overwritten.whole_from, oldest->time)};
      std::rotate(events.begin() + before, oldest, events.end());
    }
    if (!std::is_sorted(events.begin() + before, events.end(), is_earlier))
      std::stable_sort(events.begin() + before, events.end(), is_earlier);
    std::inplace_merge(events.begin(), events.begin() + before, events.end(), is_earlier);
  }
  return history;
}

}  // namespace ranktape::tape
