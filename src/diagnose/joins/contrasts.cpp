#include "diagnose/joins/contrasts.h"

#include <fmt/format.h>

#include <cstring>

#include "base/quantities.h"
#include "diagnose/joins/system_calls.h"
#include "tape/terms/confinement.h"
#include "tape/terms/runtime.h"

namespace ranktape::diagnose {
namespace {

namespace confinement = tape::confinement;
using Topic = Contrast::Topic;

class Traits {
 public:
  explicit Traits(const JoinedWorld& world) : world_(world) {}

  void add(const job::Rank& rank) {
    rank_ = rank.rank;
    const job::RankDetails& details = world_.details(rank);
    for (const job::Incident& incident : rank.incidents) {
      if (incident.as<job::FailedSystemCall>() == nullptr) continue;
      if (const SystemFailure failure(world_.job, rank, incident); !failure.is_routine())
        set(Topic::system_calls, std::string(failure.function), std::strerror(failure.call->error));
    }
    for (const tape::Binary& binary : details.binaries)
      if (const std::string build = build_of(binary); !build.empty())
        set(Topic::libraries, std::string(file_name(binary.path)), build);
    for (const auto& [name, value] : details.settings)
      if (tape::must_agree(name)) set(Topic::settings, name, value);
    if (!details.found_transports.empty()) set(Topic::devices, "transports of UCX", details.found_transports);
    if (!rank.unrecorded) add_confinement(rank, details);
    if (const auto host = world_.job.hosts.find(rank.host->name); host != world_.job.hosts.end())
      add_host(host->second);
  }

  TraitValues values;

 private:
  void set(Topic topic, std::string name, std::string_view value) {
    values[{topic, std::move(name)}].try_emplace(rank_, value);
  }

  void set_limit(const char* name, uint64_t amount, bool is_size) {
    set(Topic::limits, name,
        amount == UINT64_MAX ? "unlimited"
        : is_size            ? size_text(amount)
                             : std::to_string(amount));
  }

  void add_confinement(const job::Rank& rank, const job::RankDetails& details) {
    set_limit("limit of the stack", details.limits.stack_bytes, true);
    set_limit("limit of descriptors", details.limits.descriptors, false);
    set_limit("limit of locked memory", details.limits.locked_bytes, true);
    for (const auto& [name, value] : details.confinement) {
      if (name.starts_with("limit of")) {
        set_limit(name.c_str(), std::strtoull(value.c_str(), nullptr, 10),
                  name != confinement::kProcessLimit);
      } else if (name.ends_with("namespace") || name == confinement::kSharedMemory) {
        // An identity is compared only within a host, so each is numbered there.
        std::vector<std::string>& known = identities_[{rank.host->name, name}];
        if (std::ranges::find(known, value) == known.end()) known.push_back(value);
        set(Topic::namespaces, name,
            fmt::format("number {} of its host", std::ranges::find(known, value) - known.begin() + 1));
      } else {
        set(Topic::namespaces, name, value);
      }
    }
  }

  void add_host(const tape::HostFacts& host) {
    for (const tape::Adapter& adapter : host.adapters)
      set(Topic::devices, adapter.name,
          fmt::format("{}, firmware {}, port {}", adapter.model, adapter.firmware,
                      fmt::join(adapter.ports, "; port ")));
    for (const tape::Interface& interface : host.interfaces)
      // One with only a link-local address carries no job's traffic.
      if (!interface.addresses.empty() && !interface.addresses[0].starts_with("fe80:"))
        set(Topic::devices, "interface " + interface.name,
            fmt::format("{} with MTU {}", interface.is_running ? "up" : "down", interface.mtu));
    set(Topic::file_systems, "/dev/shm",
        fmt::format("{} of {}", host.shared_memory.type, size_text(host.shared_memory.bytes)));
    for (const tape::FileSystem& mount : host.mounts) set(Topic::file_systems, mount.mount, mount.type);
    set(Topic::system, "kernel", host.kernel);
    set(Topic::system, "distribution", host.system);
    set(Topic::system, "processor", host.processor);
    set(Topic::system, "ptrace_scope", std::to_string(host.ptrace_scope));
  }

  const JoinedWorld& world_;
  int32_t rank_ = 0;
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> identities_;  // by host and name
};

// Whether a rank that lacks it differs from one that has it, and has not merely had no use for it.
bool counts_absence(Topic topic, std::string_view name) {
  return topic == Topic::system_calls || topic == Topic::settings ||
         (topic == Topic::devices && name != "transports of UCX");
}

}  // namespace

std::vector<const job::Rank*> sample_of(const JoinedWorld& world, const Ranks& preferred) {
  const size_t allowance = world.detail_allowance();
  std::set<const job::Rank*> chosen;
  for (const int32_t number : std::span(preferred).first(std::min(preferred.size(), allowance / 4)))
    if (const job::Rank* rank = world.find(number)) chosen.insert(rank);
  const size_t step = world.ranks.size() <= allowance ? 1 : world.ranks.size() / (allowance / 4);
  for (size_t i = 0; i < world.ranks.size(); i += step) chosen.insert(&world.ranks[i]);
  return {chosen.begin(), chosen.end()};
}

TraitValues traits_of(const JoinedWorld& world, std::span<const job::Rank* const> ranks) {
  Traits traits(world);
  for (const job::Rank* rank : ranks) traits.add(*rank);
  return std::move(traits.values);
}

Comparison compare_ranks(const JoinedWorld& world, const Ranks& failing) {
  constexpr size_t kMostGroups = 3;
  const std::vector<const job::Rank*> ranks = sample_of(world, failing);
  const auto fails = [&](int32_t rank) { return std::ranges::binary_search(failing, rank); };
  const auto failures = static_cast<size_t>(std::ranges::count_if(ranks, fails, &job::Rank::rank));
  const bool is_split = failures != 0 && failures != ranks.size();
  Comparison comparison{ranks.size()};
  for (const auto& [key, values] : traits_of(world, ranks)) {
    std::map<std::string_view, Ranks> holders;
    for (const job::Rank* rank : ranks) {
      const auto found = values.find(rank->rank);
      if (found != values.end()) holders[found->second].push_back(rank->rank);
      if (found == values.end() && counts_absence(key.first, key.second)) holders[""].push_back(rank->rank);
    }
    const auto is_mixed = [&](const auto& one) {
      return std::ranges::any_of(one.second, fails) && !std::ranges::all_of(one.second, fails);
    };
    // What is different for nearly every rank, such as the device nearest to each, is no sign of anything.
    if (holders.size() < 2 || (holders.size() > kMostGroups && key.first != Topic::namespaces) ||
        (is_split && std::ranges::any_of(holders, is_mixed)))
      continue;
    Contrast& contrast = comparison.contrasts.emplace_back(Contrast{key.first, key.second});
    for (auto& [value, those] : holders) contrast.groups.push_back({std::string(value), std::move(those)});
    std::ranges::stable_sort(contrast.groups, {}, [&](const Contrast::Group& one) {
      return std::tuple(!(is_split && fails(one.ranks[0])), one.ranks.size(), one.value.empty());
    });
    if (is_split && !fails(contrast.groups[0].ranks[0])) comparison.contrasts.pop_back();
  }
  return comparison;
}

}  // namespace ranktape::diagnose
