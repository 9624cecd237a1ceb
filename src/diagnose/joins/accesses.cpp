#include "diagnose/joins/accesses.h"

namespace ranktape::diagnose {
namespace {

using Landing = BadAccess::Landing;

std::optional<BadAccess> check_window(const job::Rank& origin, const job::Access& access,
                                      const job::Rank& target, const job::Comm& comm) {
  const job::Window& window = comm.window;
  const uint64_t offset =
      access.address * static_cast<uint64_t>(window.unit) + static_cast<uint64_t>(access.lead);
  if (offset <= window.bytes && access.bytes <= window.bytes - offset) return std::nullopt;
  return BadAccess{Landing::past_window, &origin, &access, &target, window.base + offset, &comm};
}

// Of a dynamic window, or of UCP.
std::optional<BadAccess> check_regions(const job::Rank& origin, const job::Access& access,
                                       const job::Rank& target) {
  if (access.time > target.seen || target.has_lost(tape::Loss::transport)) return std::nullopt;
  const uint64_t first = access.address + static_cast<uint64_t>(access.lead);
  const uint64_t doubt = target.shares_host_with(origin) ? 0 : job::kClockDoubt;
  const job::Region* withdrawn = nullptr;
  const job::Region* overrun = nullptr;
  std::vector<const job::Region*> live;
  for (const job::Region& region : target.regions) {
    if (region.window != access.window || tape::names_regions_by_key(region.life.layer) ||
        region.bytes == 0 || region.life.created > access.time + doubt)
      continue;
    const bool holds_start = first - region.address < region.bytes;
    if (region.life.ended != 0 && region.life.ended + doubt <= access.time) {
      if (holds_start && (withdrawn == nullptr || region.life.ended > withdrawn->life.ended))
        withdrawn = &region;
      continue;
    }
    if (holds_start && first + access.bytes <= region.address + region.bytes) return std::nullopt;
    live.push_back(&region);
    if (first - region.address < region.bytes + tape::kPage && (overrun == nullptr || holds_start))
      overrun = &region;
  }
  const auto landed = [&](Landing landing, std::vector<const job::Region*> regions) {
    return BadAccess{landing, &origin, &access, &target, first, nullptr, std::move(regions)};
  };
  if (withdrawn != nullptr && (overrun == nullptr || first - overrun->address >= overrun->bytes))
    return landed(Landing::withdrawn_region, {withdrawn});
  if (overrun != nullptr) return landed(Landing::past_region, {overrun});
  return target.has_all_regions ? std::optional(landed(Landing::no_region, std::move(live))) : std::nullopt;
}

// Of libfabric. A program may choose its keys, and so use one again, or in several domains.
std::optional<BadAccess> check_key(const job::Rank& origin, const job::KeyedAccess& access,
                                   const job::Rank& target) {
  if (access.time > target.seen || target.has_lost(tape::Loss::transport)) return std::nullopt;
  const uint64_t doubt = target.shares_host_with(origin) ? 0 : job::kClockDoubt;
  const job::Region* live = nullptr;
  const job::Region* withdrawn = nullptr;
  for (const job::Region& region : target.regions) {
    if (region.life.layer != tape::Layer::ofi || region.key != access.key) continue;
    const uint64_t offset = access.address - region.address;
    if (region.life.ended != 0 && region.life.ended + doubt <= access.time) {
      if (withdrawn == nullptr || region.life.ended > withdrawn->life.ended) withdrawn = &region;
    } else if (offset <= region.bytes && access.bytes <= region.bytes - offset) {
      return std::nullopt;
    } else if (region.life.created <= access.time + doubt) {
      live = &region;
    }
  }
  if (live == nullptr && withdrawn == nullptr) return std::nullopt;
  const Landing landing = live == nullptr ? Landing::withdrawn_region
                          : access.address - live->address < live->bytes + tape::kPage ? Landing::past_region
                                                                                       : Landing::no_region;
  return BadAccess{
      landing, &origin, &access, &target, access.address, nullptr, {live != nullptr ? live : withdrawn}};
}

const job::Rank* target_of(const JoinedWorld& world, const job::Rank& origin, const job::Access& access) {
  const job::Endpoint* endpoint = world.details(origin).endpoint_at(access.endpoint, access.time);
  return endpoint != nullptr ? world.peer(endpoint->peer) : nullptr;
}

std::optional<BadAccess> check_access(const JoinedWorld& world, const job::Rank& origin,
                                      const job::KeyedAccess& access) {
  const job::Rank* target = target_of(world, origin, access);
  return target != nullptr ? check_key(origin, access, *target) : std::nullopt;
}

std::optional<BadAccess> check_access(const JoinedWorld& world, const job::Rank& origin,
                                      const job::Access& access) {
  if (access.endpoint != 0) {
    const job::Rank* target = target_of(world, origin, access);
    return target != nullptr ? check_regions(origin, access, *target) : std::nullopt;
  }
  const job::Rank* target = access.window != tape::kAllPes ? world.find(access.peer) : nullptr;
  const job::Comm* window = target != nullptr ? target->comm(access.window) : nullptr;
  if (window == nullptr || window->lacks_shared_id) return std::nullopt;
  return window->call == tape::Call::MPI_Win_create_dynamic ? check_regions(origin, access, *target)
                                                            : check_window(origin, access, *target, *window);
}

}  // namespace

std::vector<BadAccess> find_bad_accesses(const JoinedWorld& world) {
  constexpr size_t kMostEach = 8;
  std::vector<BadAccess> all;
  for (const job::Rank& rank : world.ranks) {
    const size_t most = all.size() + kMostEach;
    const auto check = [&](const auto& access) {
      if (std::optional<BadAccess> bad = all.size() < most ? check_access(world, rank, access) : std::nullopt)
        all.push_back(std::move(*bad));
    };
    std::ranges::for_each(rank.accesses, check);
    std::ranges::for_each(rank.keyed_accesses, check);
  }
  return all;
}

std::vector<AsymmetricArgument> find_asymmetric_arguments(const JoinedWorld& world) {
  std::vector<AsymmetricArgument> all;
  for (const job::Rank& rank : world.ranks) {
    for (const job::Incident& incident : rank.incidents) {
      const auto* argument = incident.as<job::AsymmetricAddress>();
      if (argument == nullptr) continue;
      all.push_back({&rank, &incident, argument, nullptr});
      for (const job::Region& region : rank.regions)
        if (is_symmetric_segment(region) && argument->address - region.address < region.bytes)
          all.back().segment = &region;
    }
  }
  return all;
}

}  // namespace ranktape::diagnose
