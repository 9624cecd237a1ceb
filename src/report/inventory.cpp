#include "report/inventory.h"

#include <fmt/format.h>

#include <set>

#include "base/quantities.h"
#include "base/rank_lists.h"
#include "report/wording/terms.h"
#include "tape/terms/runtime.h"

namespace ranktape::report {
namespace {

// The values of some properties, and who has each.
class Tally {
 public:
  void add(const std::string& name, const std::string& value, std::span<const int32_t> ranks) {
    std::vector<int32_t>& holders = values_[name][value];
    holders.insert(holders.end(), ranks.begin(), ranks.end());
  }

  // Differences come first. What differs on nearly every rank is only its number or address.
  std::vector<std::string> lines(size_t all, std::string_view separator) const {
    constexpr size_t kMostValues = 4;
    std::vector<std::string> differing;
    std::vector<std::string> common;
    for (const auto& [name, values] : values_) {
      size_t shown = 0;
      for (const auto& [value, ranks] : values) {
        const std::string line = fmt::format("{}{}{}", name, separator, value);
        if (std::set(ranks.begin(), ranks.end()).size() == all) {
          common.push_back(line);
        } else if (shown++ < kMostValues) {
          differing.push_back(fmt::format("DIFFERS on {}: {}", ranks_text(ranks), line));
        }
      }
    }
    differing.insert(differing.end(), common.begin(), common.end());
    return differing;
  }

 private:
  std::map<std::string, std::map<std::string, std::vector<int32_t>>> values_;
};

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return text.starts_with(prefix); });
}

std::string limit_text(uint64_t amount, bool is_size) {
  return amount == UINT64_MAX ? "unlimited" : is_size ? size_text(amount) : std::to_string(amount);
}

std::string version_of(const job::Rank& rank, const job::RankDetails& details, const tape::Binary& binary,
                       const tape::HostFacts& facts) {
  const std::string_view name = file_name(binary.path);
  const std::string_view said = details.library_version;
  if (starts_with_any(name, {"libmpi.", "libmpich.", "liboshmem."}) && !said.empty())
    return std::string(said) + ", ";
  if (starts_with_any(name, {"libucp.", "libuct.", "libucs."}) && rank.ucx.major != 0)
    return rank.ucx.name() + ", ";
  const auto real = facts.real_names.find(binary.path);
  return real != facts.real_names.end() ? real->second + ", " : "";
}

std::string file_system_of(const std::string& path, const tape::HostFacts& facts) {
  const tape::FileSystem* best = nullptr;
  for (const tape::FileSystem& one : facts.mounts)
    if ((one.mount == "/" || path.starts_with(one.mount + "/")) &&
        (best == nullptr || one.mount.size() > best->mount.size()))
      best = &one;
  return best != nullptr ? ", on " + best->type : "";
}

struct Tallies {
  Tally job, libraries, transports, variables, hosts;

  void add_binaries(const job::Rank& rank, const job::RankDetails& details, const tape::HostFacts& facts,
                    std::span<const int32_t> ranks) {
    std::map<std::string_view, std::set<std::string_view>> components;
    for (const tape::Binary& binary : details.binaries) {
      const std::string_view name = file_name(binary.path);
      const bool is_program = &binary == details.binaries.data();
      if (is_program ||
          starts_with_any(name, {"libmpi.", "libmpich.", "liboshmem.", "libopen-pal.", "libucp.", "libuct.",
                                 "libucs.", "libpmix.", "libibverbs.", "librdmacm.", "libfabric."}))
        libraries.add(
            is_program ? "program" : std::string(name.substr(0, name.find('.'))),
            fmt::format("{}, {}build id {}{}", binary.path, version_of(rank, details, binary, facts),
                        binary.build_id.empty() ? "none" : binary.build_id,
                        file_system_of(binary.path, facts)),
            ranks);
      if (starts_with_any(name, {"mca_pml_", "mca_btl_", "mca_mtl_", "mca_osc_", "mca_coll_", "mca_spml_"}))
        components["Open MPI components loaded"].insert(name.substr(4, name.find('.') - 4));
      if (name.starts_with("libuct_"))
        components["UCX modules loaded"].insert(name.substr(7, name.find('.') - 7));
    }
    for (const job::Endpoint& endpoint : details.endpoints)
      for (std::string_view rest = endpoint.transports; !rest.empty();
           rest.remove_prefix(std::min(rest.size() - 1, rest.find(' ')) + 1))
        components["transports and devices in use"].insert(rest.substr(0, rest.find(' ')));
    if (const std::string_view found = details.found_transports; !found.empty())
      components["transports that UCX found"].insert(found);
    for (const auto& [what, names] : components)
      transports.add(std::string(what), fmt::to_string(fmt::join(names, " ")), ranks);
  }

  void add_process(const job::Rank& rank, const job::RankDetails& details, const tape::HostFacts& facts,
                   std::span<const int32_t> ranks) {
    job.add("program", details.command, ranks);
    add_binaries(rank, details, facts, ranks);
    for (const auto& [name, value] : details.settings)
      if (tape::is_users_setting(name)) variables.add(name, value, ranks);
    if (!rank.unrecorded)
      hosts.add("limits",
                fmt::format("stack {}, descriptors {}, locked memory {}",
                            limit_text(details.limits.stack_bytes, true),
                            limit_text(details.limits.descriptors, false),
                            limit_text(details.limits.locked_bytes, true)),
                ranks);
  }

  void add_host(const tape::HostFacts& facts, std::span<const int32_t> ranks) {
    hosts.add("system", fmt::format("{}, {}", facts.system, facts.kernel), ranks);
    hosts.add("processor", facts.processor, ranks);
    hosts.add("/dev/shm",
              fmt::format("{} of {}", facts.shared_memory.type, size_text(facts.shared_memory.bytes)), ranks);
    if (facts.adapters.empty()) hosts.add("adapters", "none", ranks);
    for (const tape::Adapter& adapter : facts.adapters)
      hosts.add("adapter " + adapter.name,
                fmt::format("{}, firmware {}, port {}", adapter.model, adapter.firmware,
                            fmt::join(adapter.ports, "; port ")),
                ranks);
  }
};

void add_world(const job::Job& job, const job::World& world, Inventory& inventory) {
  std::map<std::pair<uint64_t, int32_t>, std::vector<int32_t>> alike;
  std::map<std::string, std::vector<int32_t>> placement;
  for (const job::Rank& rank : world.ranks) {
    alike[{rank.fingerprints.setup, rank.fingerprints.setup != 0 ? 0 : rank.rank}].push_back(rank.rank);
    placement[rank.host->name].push_back(rank.rank);
  }
  Tallies tallies;
  const tape::HostFacts unknown;
  for (const auto& [key, ranks] : alike) {
    const job::Rank& rank = *world.find(ranks[0]);
    const auto facts = job.hosts.find(rank.host->name);
    tallies.add_process(rank, job.details(rank), facts != job.hosts.end() ? facts->second : unknown, ranks);
  }
  const auto append = [&](std::vector<std::string>& to, const Tally& tally, std::string_view separator) {
    for (const std::string& line : tally.lines(world.ranks.size(), separator))
      to.push_back(job.worlds.size() > 1 ? fmt::format("world {}: {}", world.index, line) : line);
  };
  append(inventory.job, tallies.job, ": ");
  for (const auto& [host, ranks] : placement) {
    const auto facts = job.hosts.find(host);
    inventory.job.push_back(fmt::format(
        "{}: {}{}", host, ranks_text(ranks),
        facts != job.hosts.end()
            ? fmt::format(", with {} free in /dev/shm", size_text(facts->second.shared_memory.free_bytes))
            : ""));
    if (facts != job.hosts.end()) tallies.add_host(facts->second, ranks);
  }
  append(inventory.libraries, tallies.libraries, ": ");
  append(inventory.transports, tallies.transports, ": ");
  append(inventory.variables, tallies.variables, "=");
  append(inventory.hosts, tallies.hosts, ": ");
}

}  // namespace

Inventory inventory_of(const job::Job& job) {
  Inventory inventory;
  if (!job.manifest.command.empty())
    inventory.job.push_back(fmt::format("command: {}", fmt::join(job.manifest.command, " ")));
  if (job.manifest.status >= 0) inventory.job.push_back(fmt::format("status: {}", job.manifest.status));
  for (const job::World& world : job.worlds) add_world(job, world, inventory);
  return inventory;
}

}  // namespace ranktape::report
