#include "probe/startup/layout.h"

#include <algorithm>
#include <bit>

#include "base/page_size.h"

namespace ranktape::probe {
namespace {

using tape::Part;
using tape::SectionKind;

class Planner {
 public:
  // Tables double and halve with the tape. In a small tape they are halved once more, to leave room for the
  // parts that cannot shrink.
  explicit Planner(std::span<std::byte> mapping)
      : mapping_(mapping),
        header_(*reinterpret_cast<tape::Header*>(mapping.data())),
        scale_(std::bit_floor(mapping.size()) / (mapping.size() < tape::kDefaultBytes / 2 ? 2 : 1)) {
    header_.magic = tape::kMagic;
    header_.version = tape::kVersion;
  }

  // `usual` is the count in a tape of the default size.
  size_t scaled(size_t usual, size_t least = 1, size_t most = SIZE_MAX) const {
    return std::clamp(usual * scale_ / tape::kDefaultBytes, least, most);
  }

  // The last page is left free for map_for_cores() to write to.
  size_t room() const { return mapping_.size() - page_bytes() - used_; }

  template <typename Entry>
  std::span<Entry> add(SectionKind kind, Part part, size_t count, bool sparse = true) {
    header_.sections[header_.section_count++] = {kind, part, sparse, sizeof(Entry), used_, count};
    const std::span<Entry> entries(reinterpret_cast<Entry*>(mapping_.data() + used_), count);
    used_ += (entries.size_bytes() + 63) / 64 * 64;
    return entries;
  }

  template <typename Entry>
  void table(std::span<Entry>& entries, SectionKind kind, size_t usual, size_t least = 1) {
    entries = add<Entry>(kind, Part::tables, scaled(usual, least));
  }

  Ring ring(SectionKind kind, size_t count) {
    return {add<tape::Event>(kind, Part::events, count).data(), count, 0};
  }

 private:
  std::span<std::byte> mapping_;
  tape::Header& header_;
  size_t scale_;
  size_t used_ = tape::kPage;
};

}  // namespace

Sections lay_out(std::span<std::byte> mapping) {
  Planner plan(mapping);
  Sections s{};
  s.control = plan.add<tape::Control>(SectionKind::control, Part::live_only, 1, false).data();
  s.process = plan.add<tape::Process>(SectionKind::process, Part::tables, 1, false).data();
  s.text = plan.add<char>(SectionKind::text, Part::tables, plan.scaled(96 << 10, 24 << 10), false);
  plan.table(s.threads, SectionKind::threads, 256, 32);
  plan.table(s.requests, SectionKind::requests, 4096);
  plan.table(s.channels, SectionKind::channels, 8192);
  plan.table(s.channel_totals, SectionKind::channel_totals, 4096);
  plan.table(s.comms, SectionKind::comms, 384);
  s.ranges = plan.add<tape::Range>(SectionKind::ranges, Part::tables, plan.scaled(4096), false);
  plan.table(s.locks, SectionKind::locks, 256);
  plan.table(s.modules, SectionKind::modules, 512, 256);
  plan.table(s.workers, SectionKind::workers, 64, 16);
  plan.table(s.endpoints, SectionKind::endpoints, 4096);
  plan.table(s.segments, SectionKind::segments, 768);
  plan.table(s.mkeys, SectionKind::mkeys, 1536);
  plan.table(s.flushes, SectionKind::flushes, 256);
  plan.table(s.accesses, SectionKind::accesses, 2048);
  plan.table(s.incidents, SectionKind::incidents, 256, 64);
  plan.table(s.completions, SectionKind::completions, 32, 8);
  s.injections = plan.add<tape::Injection>(SectionKind::injections, Part::tables, 16);
  plan.table(s.event_sources, SectionKind::event_sources, 128, 16);
  plan.table(s.ucp_requests, SectionKind::ucp_requests, 256, 32);
  plan.table(s.ucp_sends, SectionKind::ucp_sends, 256, 32);
  plan.table(s.collective_counts, SectionKind::collective_counts, 512, 64);
  s.signatures =
      plan.add<tape::Signature>(SectionKind::signatures, Part::tables, plan.scaled(128, 32, 4096), false);
  plan.table(s.typed_channels, SectionKind::typed_channels, 512, 64);
  plan.table(s.object_counts, SectionKind::object_counts, 128, 32);

  const size_t stack_pages = plan.scaled(16, 8, 256);
  s.ending = plan.add<tape::Ending>(SectionKind::ending, Part::ending, 1).data();
  s.ending_stack = plan.add<tape::StackPage>(SectionKind::ending_stack, Part::ending, stack_pages);
  s.ending_maps =
      plan.add<char>(SectionKind::ending_maps, Part::ending, plan.scaled(96 << 10, 48 << 10), false);
  s.sample_stack = plan.add<tape::StackPage>(SectionKind::sample_stack, Part::live_only, stack_pages);

  s.rare_ring = plan.ring(SectionKind::rare_ring, plan.scaled(2048, 512));
  s.shared_ring = plan.ring(SectionKind::shared_ring, plan.scaled(256, 128));
  const size_t described = plan.scaled(1024, 128, size_t{1} << tape::CallDescriptor::kSlotBits);
  const size_t callers = plan.scaled(4096, 512, size_t{1} << (64 - tape::kAddressBits));
  const size_t blocks =
      (plan.room() - described * sizeof(tape::CallDescriptor) - callers * sizeof(uint64_t)) /
      sizeof(tape::Block);
  s.blocks = plan.add<tape::Block>(SectionKind::blocks, Part::events, blocks);
  // These are copied last, so that a copy has each descriptor and caller that it refers to.
  s.descriptors = plan.add<tape::CallDescriptor>(SectionKind::descriptors, Part::tables, described);
  s.callers = plan.add<uint64_t>(SectionKind::callers, Part::tables, callers, false);
  return s;
}

}  // namespace ranktape::probe
