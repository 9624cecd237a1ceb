#include "job/model/details.h"

#include <algorithm>

#include "tape/terms/sites.h"

namespace ranktape::job {

std::string_view RankDetails::text(TextId id) const {
  const auto offset = static_cast<size_t>(id);
  return offset < texts.size() ? std::string_view(texts.c_str() + offset) : std::string_view();
}

std::string_view RankDetails::setting(const std::string& name) const {
  const auto found = settings.find(name);
  return found != settings.end() ? std::string_view(found->second) : std::string_view();
}

bool RankDetails::was_mapped(uint64_t address) const {
  if (!maps.empty())
    return stacks::mapping_at(maps, address) != nullptr || (are_maps_cut && address >= maps.back().high);
  return mapped_edges.empty() ||
         (std::upper_bound(mapped_edges.begin(), mapped_edges.end(), address) - mapped_edges.begin()) % 2 ==
             1;
}

std::vector<uint64_t> RankDetails::path_of(Site site) const {
  std::vector<uint64_t> addresses{tape::address_of(site)};
  for (uint64_t below = callers.size(); tape::caller_of(site) != 0 && tape::caller_of(site) < below;) {
    below = tape::caller_of(site);
    site = callers[below];
    addresses.push_back(tape::address_of(site));
  }
  return addresses;
}

const tape::RawStack* RankDetails::stack_of(int32_t tid) const {
  for (const tape::RawStack& stack : stacks)
    if (stack.tid == tid) return &stack;
  return nullptr;
}

const tape::Binary* RankDetails::loaded_binary_at(uint64_t address) const {
  for (const tape::Binary& binary : binaries)
    if (address >= binary.low && address < binary.high) return &binary;
  return nullptr;
}

const tape::Binary* RankDetails::binary_at(uint64_t address) const {
  if (const tape::Binary* loaded = loaded_binary_at(address)) return loaded;
  for (const UnloadedBinary& gone : unloaded)
    if (address >= gone.binary.low && address < gone.binary.high) return &gone.binary;
  return nullptr;
}

const Endpoint* RankDetails::endpoint_at(uint64_t handle, Time moment) const {
  const Endpoint* found = nullptr;
  // An event below a call bears the time of that call, which may have made the endpoint a moment later.
  for (const Endpoint& endpoint : endpoints)
    if (endpoint.handle == handle && (endpoint.life.ended == 0 || endpoint.life.ended >= moment) &&
        (found == nullptr || endpoint.life.created < found->life.created))
      found = &endpoint;
  return found;
}

}  // namespace ranktape::job
