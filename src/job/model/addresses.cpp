#include "job/model/addresses.h"

namespace ranktape::job {

Whereabouts locate(const Job& job, const Rank& rank, uint64_t address) {
  const RankDetails& details = job.details(rank);
  Whereabouts at{.mapping = stacks::mapping_at(details.maps, address),
                 .binary = details.loaded_binary_at(address)};
  for (const Segment& segment : details.segments) {
    const uint64_t pages = (segment.bytes + tape::kPage - 1) / tape::kPage * tape::kPage;
    if (address - segment.address >= pages || (segment.life.ended != 0 && at.mapping != nullptr)) continue;
    if (at.segment == nullptr || segment.life.created > at.segment->life.created) at.segment = &segment;
  }
  for (const Region& region : rank.regions)
    // The address of a region of libfabric may be only an offset.
    if (region.life.ended == 0 && region.life.layer != tape::Layer::ofi &&
        address - region.address < region.bytes)
      at.region = &region;
  for (const Comm& comm : rank.comms)
    if (comm.freed == 0 && address - comm.window.base < comm.window.bytes) at.window = &comm;
  return at;
}

const stacks::Symbol* symbol_at(const Job& job, const tape::Binary& binary, uint64_t address) {
  const stacks::Symbol* found = nullptr;
  for (const stacks::Symbol& symbol : job.symbols_of(binary))
    if (address - binary.bias - symbol.offset < symbol.bytes && (found == nullptr || symbol.is_exported))
      found = &symbol;
  return found;
}

}  // namespace ranktape::job
