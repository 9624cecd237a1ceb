#include "job/addresses.h"

#include <fmt/format.h>

#include <algorithm>

#include "job/words.h"

namespace ranktape::job {

Whereabouts locate(const Rank& rank, uint64_t address) {
  Whereabouts at;
  rank.whole();
  const std::vector<stacks::Mapping> maps = stacks::parse_maps(rank.tape.ending_maps);
  if (const stacks::Mapping* mapping = stacks::mapping_at(maps, address); mapping != nullptr)
    at.mapping = *mapping;
  for (const tape::Segment& segment : rank.whole().tape.segments) {
    const uint64_t pages = (segment.bytes + tape::kPage - 1) / tape::kPage * tape::kPage;
    if (address - segment.address >= pages || (segment.life.ended != 0 && at.mapping)) continue;
    if (at.segment == nullptr || segment.life.created > at.segment->life.created) at.segment = &segment;
  }
  for (const tape::Mkey& mkey : rank.tape.mkeys)
    if (mkey.life.ended == 0 && address - mkey.address < mkey.bytes) at.region = &mkey;
  for (const tape::Comm& comm : rank.tape.comms)
    if (comm.freed == 0 && address - comm.base < comm.bytes) at.window = &comm;
  at.binary = stacks::binary_at(rank.loaded_binaries(), address);
  return at;
}

std::string whereabouts_text(const Job& job, const Peers& peers, const Rank& rank, uint64_t address) {
  if (address < tape::kPage) return address == 0 ? "is a null pointer" : "is just past a null pointer";
  const Whereabouts at = locate(rank, address);
  const auto into = [&](uint64_t start) { return counted(address - start, "byte") + " into"; };
  const std::string rights = at.mapping ? fmt::format(" ({})", at.mapping->permissions) : "";
  if (at.window != nullptr)
    return fmt::format("is {} {}", into(at.window->base), comm_text(job, rank, at.window->id));
  if (at.segment != nullptr) {
    const Rank* owner = peers.owner_of_segment(rank, at.segment->identity);
    return fmt::format("{} {} {} segment {}", at.segment->life.ended == 0 ? "is" : "was",
                       into(at.segment->address),
                       owner == &rank     ? "its own"
                       : owner != nullptr ? fmt::format("rank {}'s", owner->rank)
                                          : "a peer's",
                       tape::bounded(at.segment->name));
  }
  if (at.binary != nullptr) {
    const stacks::Symbol* symbol = symbol_at(job, *at.binary, address);
    return fmt::format("is in {}{}{}", symbol != nullptr ? symbol->readable() + " of " : "", at.binary->path,
                       rights);
  }
  if (at.region != nullptr)
    return fmt::format("is {} the memory that {}{} registered", into(at.region->address),
                       tape::info(at.region->life.call).name,
                       at_text(place_of_site(job, rank, at.region->life.site)));
  if (!at.mapping) return was_mapped(rank, address) ? "" : "is not mapped";
  if (at.mapping->contains(rank.tape.ending.stack_anchor)) return "is on the thread's stack";
  if (at.mapping->path == "[heap]") return "is on the heap";
  return fmt::format("is in {}{}", at.mapping->path.empty() ? "anonymous memory" : at.mapping->path, rights);
}

const stacks::Symbol* symbol_at(const Job& job, const tape::Binary& binary, uint64_t address) {
  const stacks::Symbol* found = nullptr;
  for (const stacks::Symbol& symbol : job.symbols_of(binary))
    if (address - binary.bias - symbol.offset < symbol.bytes && (found == nullptr || symbol.is_exported))
      found = &symbol;
  return found;
}

bool was_mapped(const Rank& rank, uint64_t address) {
  rank.whole();
  const std::vector<stacks::Mapping> maps = stacks::parse_maps(rank.tape.ending_maps);
  // A copy that is cut short says nothing about the addresses past its end.
  if (!maps.empty())
    return stacks::mapping_at(maps, address) != nullptr ||
           (address >= maps.back().high && maps.size() < rank.tape.ending.mappings);
  const std::vector<uint64_t>& edges = rank.view.mapped;
  return edges.empty() || !rank.view.stacks_current ||
         (std::upper_bound(edges.begin(), edges.end(), address) - edges.begin()) % 2 == 1;
}

const tape::Endpoint* endpoint_at(const Rank& rank, uint64_t handle, uint64_t ticks) {
  const tape::Endpoint* found = nullptr;
  // An event below a call bears the time of that call, which may have made the endpoint a moment later.
  for (const tape::Endpoint& endpoint : rank.whole().tape.endpoints)
    if (endpoint.handle == handle && (endpoint.life.ended == 0 || endpoint.life.ended >= ticks) &&
        (found == nullptr || endpoint.life.created < found->life.created))
      found = &endpoint;
  return found;
}

std::string endpoint_text(const Peers& peers, const Rank& rank, const tape::Endpoint& endpoint) {
  const Rank* peer = peers.of_worker(endpoint.peer_uuid);
  const std::string_view lanes = rank.text_at(endpoint.lanes);
  return fmt::format("endpoint {} -> {}{}", rank.rank, peer != nullptr ? std::to_string(peer->rank) : "?",
                     lanes.empty() ? "" : fmt::format(" ({})", lanes));
}

std::string segment_text(const Peers& peers, const Rank& rank, const tape::Segment& segment) {
  const Rank* owner = peers.owner_of_segment(rank, segment.identity);
  return fmt::format("{} of {}, {} at {:#x}", tape::bounded(segment.name),
                     owner == &rank     ? "its own"
                     : owner != nullptr ? fmt::format("rank {}", owner->rank)
                                        : "a peer",
                     size_text(segment.bytes), segment.address);
}

std::string mkey_text(const Peers& peers, const tape::Mkey& mkey) {
  if (mkey.address != 0 || mkey.bytes != 0)
    return "region " + range_text(mkey.address, mkey.bytes) +
           (mkey.key != 0 ? fmt::format(", rkey {:#x}", mkey.key) : "");
  const Rank* peer = peers.of_worker(mkey.peer_uuid);
  return peer != nullptr ? fmt::format("remote key of rank {}", peer->rank) : "key";
}

}  // namespace ranktape::job
