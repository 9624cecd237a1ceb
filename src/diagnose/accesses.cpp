// Remote accesses to memory that was never registered, is no longer, or does not reach that far.
#include <fmt/format.h>

#include <algorithm>

#include "diagnose/below.h"
#include "job/words.h"

namespace ranktape::diagnose {
namespace {

using job::at_text;
using job::Kind;
using tape::Access;
using tape::Mkey;

class Auditor {
 public:
  Auditor(const Scene& scene, const job::Rank& origin, Defects& defects)
      : scene_(scene), origin_(origin), defects_(defects) {}

  void check_symmetry(const tape::Incident& incident) {
    const uint64_t address = incident.values[0];
    const std::string argument =
        fmt::format("Rank {} gave {}{} a {}", origin_.rank, call_name(incident.call),
                    at_text(place(origin_, incident.site)), origin_.text_at(incident.text));
    Finding finding = start(Kind::unregistered_address, incident.site);
    finding.summary = fmt::format("{} that is not symmetric: {:#x} {}, and in no registered segment.",
                                  argument, address, private_text(incident));
    finding.advice =
        "Take this memory from shmem_malloc, or make it a global or static variable of the program itself, "
        "on every PE.";
    for (const Mkey& segment : origin_.tape.mkeys) {
      if (segment.life.call != tape::Call::shmem_init || segment.bytes == 0) continue;
      const tape::Binary* binary = stacks::binary_at(origin_.loaded_binaries(), segment.address);
      finding.evidence.push_back(fmt::format(
          "a symmetric segment: {}, {}", range_text(segment.address, segment.bytes),
          binary != nullptr ? fmt::format("the data of {}", file_name(binary->path)) : "the symmetric heap"));
      if (address - segment.address >= segment.bytes) continue;
      finding.kind = Kind::out_of_bounds;
      finding.summary =
          fmt::format("{} of {} at {:#x}, which runs {} past the end of its symmetric segment.", argument,
                      size_text(incident.values[1]), address,
                      size_text(address + incident.values[1] - segment.address - segment.bytes));
      finding.advice =
          "Check the count and the stride, which are in elements, against the size of the array.";
    }
    defects_.push_back(
        {std::move(finding), &origin_, incident.latest, incident.site, scene_.world.find(incident.peer)});
  }

  void check_released_key(const tape::Incident& incident) {
    const Mkey* key = nullptr;
    for (const Mkey& one : origin_.tape.mkeys)
      if (one.life.layer == tape::Layer::ucp && one.handle == incident.values[0] &&
          one.life.created < incident.time && (key == nullptr || one.life.created > key->life.created))
        key = &one;
    if (key == nullptr || key->life.ended == 0 || key->life.ended > incident.time) return;
    Finding finding = start(Kind::stale_mkey, key->end_site);
    add_place(finding, place(origin_, incident.site));
    finding.summary =
        fmt::format("Rank {} used a remote key{} {} after it had destroyed it{}.", origin_.rank,
                    during_text(scene_, origin_, incident),
                    duration_text(origin_.time_of(incident.time) - origin_.time_of(key->life.ended)),
                    at_text(place(origin_, key->end_site)));
    finding.evidence.push_back(fmt::format("the key was unpacked at {}{}", moment(origin_, key->life.created),
                                           at_text(place(origin_, key->life.site))));
    finding.advice = "Destroy a remote key only after its last operation has been flushed.";
    defects_.push_back({std::move(finding), &origin_, incident.latest, incident.site});
  }

  void check_access(const Access& access) {
    if (tape::layer_of(access.call) == tape::Layer::ucp) {
      const tape::Endpoint* endpoint = job::endpoint_at(origin_, access.space, access.time);
      const job::Rank* target = endpoint != nullptr ? scene_.rank_of_worker(endpoint->peer_uuid) : nullptr;
      if (target != nullptr) check_regions(access, *target, 0);
      return;
    }
    const job::Rank* target = access.space != tape::kAllPes ? scene_.world.find(access.peer) : nullptr;
    const tape::Comm* window = target != nullptr ? target->comm(access.space) : nullptr;
    if (window == nullptr || (window->flags & tape::Comm::kNameless) != 0) return;
    if (window->call == tape::Call::MPI_Win_create_dynamic) return check_regions(access, *target, window->id);
    check_window(access, *target, *window);
  }

 private:
  std::optional<job::Place> place(const job::Rank& rank, uint64_t site) const {
    return job::place_of_site(scene_.job, rank, site);
  }
  std::string moment(const job::Rank& rank, uint64_t ticks) const {
    return job::moment_text(scene_.job, rank.time_of(ticks));
  }

  Finding start(Kind kind, uint64_t site) const {
    Finding finding{.kind = kind, .proven = true, .culprits = {origin_.rank}};
    add_place(finding, place(origin_, site));
    return finding;
  }

  std::string private_text(const tape::Incident& incident) const {
    const auto [address, bytes, heap_end, is_on_stack] = incident.values;
    if (is_on_stack != 0) return "is on the stack";
    if (!origin_.binaries().empty() && address >= origin_.binaries()[0].high && address < heap_end)
      return "is on the private heap, as from malloc";
    const std::string text = job::whereabouts_text(scene_.job, scene_.peers, origin_, address);
    return text.empty() ? "is private memory" : text;
  }

  std::string deed_text(const Access& access) const {
    return fmt::format("Rank {} {} {} with {}{}", origin_.rank,
                       (access.flags & Access::kWrites) != 0 ? "wrote" : "read", size_text(access.bytes),
                       call_name(access.call), at_text(place(origin_, access.site)));
  }

  void add(Finding finding, const Access& access, const job::Rank& target, uint64_t first) {
    finding.evidence.push_back(fmt::format("the access was made at {}", moment(origin_, access.time)));
    defects_.push_back({std::move(finding), &origin_, access.time, access.site, &target, first,
                        first + access.bytes, (access.flags & Access::kWrites) != 0});
  }

  void check_window(const Access& access, const job::Rank& target, const tape::Comm& window) {
    const uint64_t offset =
        access.address * static_cast<uint64_t>(window.unit) + static_cast<uint64_t>(access.lead);
    if (offset <= window.bytes && access.bytes <= window.bytes - offset) return;
    Finding finding = start(Kind::out_of_bounds, access.site);
    add_place(finding, place(target, window.site));
    finding.summary = fmt::format("{} at byte {} of rank {}'s window, which has only {}.", deed_text(access),
                                  static_cast<int64_t>(offset), target.rank, counted(window.bytes, "byte"));
    finding.evidence.push_back(fmt::format("the displacement is {}, and rank {} gave {} a unit of {}",
                                           static_cast<int64_t>(access.address), target.rank,
                                           job::comm_text(scene_.job, target, window.id),
                                           counted(static_cast<uint64_t>(window.unit), "byte")));
    finding.advice =
        "A displacement counts in the target's unit, and a window's size in bytes. Check both, and the "
        "count.";
    add(std::move(finding), access, target, window.base + offset);
  }

  // `window` is zero for the regions of UCP.
  void check_regions(const Access& access, const job::Rank& target, uint64_t window) {
    const uint64_t first = access.address + static_cast<uint64_t>(access.lead);
    const uint64_t time = origin_.time_of(access.time);
    const uint64_t doubt = target.host.name == origin_.host.name ? 0 : job::kClockDoubt;
    if (time > target.seen() || target.tape.lost(tape::Loss::transport) != 0) return;
    const Mkey* stale = nullptr;
    const Mkey* overrun = nullptr;
    std::vector<const Mkey*> regions;
    for (const Mkey& region : target.tape.mkeys) {
      if (region.window != window || region.life.layer >= tape::Layer::verbs || region.bytes == 0 ||
          target.time_of(region.life.created) > time + doubt)
        continue;
      const bool is_live = region.life.ended == 0 || target.time_of(region.life.ended) + doubt > time;
      const bool holds_start = first - region.address < region.bytes;
      if (is_live && holds_start && first + access.bytes <= region.address + region.bytes) return;
      if (is_live) regions.push_back(&region);
      if (is_live && first - region.address < region.bytes + tape::kPage &&
          (overrun == nullptr || holds_start))
        overrun = &region;
      if (!is_live && holds_start && (stale == nullptr || region.life.ended > stale->life.ended))
        stale = &region;
    }
    if (stale != nullptr && (overrun == nullptr || first - overrun->address >= overrun->bytes))
      return add_stale(access, target, *stale, first);
    // A region that was released long ago has left the table.
    if (overrun == nullptr && target.tape.mkeys.size() >= kSurelyAll) return;
    Finding finding =
        start(overrun != nullptr ? Kind::out_of_bounds : Kind::unregistered_address, access.site);
    finding.proven = target.tape.mkeys.size() < kSurelyAll;
    finding.summary =
        fmt::format("{} at {:#x} of rank {}, {}.", deed_text(access), first, target.rank,
                    overrun != nullptr ? size_text(first + access.bytes - overrun->address - overrun->bytes) +
                                             " past the end of its registered region"
                                       : "which lies in none of its registered regions");
    if (overrun != nullptr) regions = {overrun};
    for (const Mkey* region : std::span(regions).first(std::min(regions.size(), kMostLines))) {
      finding.evidence.push_back(fmt::format(
          "rank {} registered {} with {}{}", target.rank, range_text(region->address, region->bytes),
          call_name(region->life.call), at_text(place(target, region->life.site))));
      add_place(finding, place(target, region->life.site));
    }
    finding.advice = "Check the address and the length against what the target registered and sent.";
    add(std::move(finding), access, target, first);
  }

  void add_stale(const Access& access, const job::Rank& target, const Mkey& region, uint64_t first) {
    Finding finding{.kind = Kind::stale_mkey, .proven = true, .culprits = {target.rank}};
    const std::optional<job::Place> withdrawn = place(target, region.end_site);
    add_place(finding, withdrawn);
    add_place(finding, place(origin_, access.site));
    finding.summary = fmt::format(
        "{} in a region that rank {} had withdrawn{} {} before.", deed_text(access), target.rank,
        at_text(withdrawn), duration_text(origin_.time_of(access.time) - target.time_of(region.life.ended)));
    finding.evidence.push_back(
        fmt::format("rank {} had {} registered from {}{} until {}", target.rank,
                    range_text(region.address, region.bytes), moment(target, region.life.created),
                    at_text(place(target, region.life.site)), moment(target, region.life.ended)));
    finding.advice = fmt::format(
        "Let rank {} withdraw the region only when its peers have flushed their last access, and told it so.",
        target.rank);
    add(std::move(finding), access, target, first);
  }

  // A table with fewer entries has not begun to reuse them, however small the tape.
  static constexpr size_t kSurelyAll = 128;

  const Scene& scene_;
  const job::Rank& origin_;
  Defects& defects_;
};

}  // namespace

void add_bad_accesses(const Scene& scene, const job::Rank& rank, Defects& defects) {
  Auditor auditor(scene, rank, defects);
  for (const tape::Incident& incident : rank.tape.incidents) {
    if (incident.kind == tape::IncidentKind::unregistered) auditor.check_symmetry(incident);
    if (incident.kind == tape::IncidentKind::released_key) auditor.check_released_key(incident);
  }
  const size_t before = defects.size();
  for (const Access& access : rank.tape.accesses)
    if (defects.size() - before < kMostLines) auditor.check_access(access);
}

}  // namespace ranktape::diagnose
