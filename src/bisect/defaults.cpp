// Putting back what the user has changed.
#include <fmt/format.h>

#include <algorithm>

#include "bisect/change.h"

namespace ranktape::bisect {
namespace {

constexpr std::string_view kMca = "OMPI_MCA_";

// Open MPI's launcher passes its own arrangements in the same way, under other frameworks' names.
constexpr auto kRanksFrameworks = std::to_array<std::string_view>(
    {"accelerator", "atomic", "bml",   "btl",    "coll",     "fbtl", "fcoll", "fs",   "io",    "memheap",
     "memory",      "mpi",    "mpool", "mtl",    "op",       "opal", "osc",   "part", "pml",   "patcher",
     "rcache",      "scoll",  "shmem", "sshmem", "sharedfp", "smsc", "spml",  "topo", "oshmem"});

std::string_view framework_of(std::string_view name) {
  name.remove_prefix(kMca.size());
  return name.substr(0, name.find('_'));
}

bool affects_job(const Evidence& evidence, std::string_view name) {
  for (const std::string_view word : {"verbose", "_LOG", "_DEBUG", "_warn", "_WARN", "HOSTNAME",
                                      "RUNTIME_QUERY", "oversubscribe", "_INFO", "PORT_RANGE"})
    if (contains(name, word)) return false;
  // Where no rank was recorded, it is not known which libraries the job has.
  const bool is_unknown = evidence.ranks == 0;
  if (name.starts_with(kMca))
    return (is_unknown || evidence.has_library("libopen-pal")) &&
           std::ranges::find(kRanksFrameworks, framework_of(name)) != kRanksFrameworks.end();
  if (name.starts_with("UCX_")) return is_unknown || evidence.uses_ucx || evidence.has_library("libucs");
  if (name.starts_with("FI_")) return is_unknown || evidence.has_library("libfabric");
  if (name.starts_with("SHMEM_")) return is_unknown || evidence.has_library("liboshmem");
  for (const std::string_view compiler : {"MPICH_CC", "MPICH_CXX", "MPICH_FC", "MPICH_F77", "MPICH_F90"})
    if (name == compiler) return false;
  return (name.starts_with("MPIR_CVAR_") || name.starts_with("MPICH_")) &&
         (is_unknown || evidence.mpi == tape::Library::mpich);
}

// A value that stands for the default, where one is known. Unlike the absence of a variable, it also
// overrides a parameter file.
std::optional<std::string> default_of(const Evidence& evidence, const std::string& name) {
  if (const auto site = evidence.site_file.find(name); site != evidence.site_file.end()) return site->second;
  if (name.starts_with(kMca)) {
    if (name.size() == kMca.size() + framework_of(name).size() || name.ends_with("_if_include")) return "";
    if (contains(name, "coll_tuned_") && (name.ends_with("_algorithm") || name.ends_with("_dynamic_rules")))
      return "0";
  }
  if (name == "UCX_TLS" || (name.starts_with("UCX_") && name.ends_with("_DEVICES"))) return "all";
  if (name == "UCX_RNDV_THRESH" || name == "UCX_ZCOPY_THRESH" || name == "UCX_RNDV_SCHEME") return "auto";
  if (name.starts_with("MPIR_CVAR_") && name.ends_with("_ALGORITHM") && !contains(name, "POSIX"))
    return "auto";
  return std::nullopt;
}

bool is_suspect(const Evidence& evidence, const std::string& name) {
  if (evidence.shows({name})) return true;
  std::string small = name;
  std::ranges::transform(small, small.begin(), [](unsigned char letter) { return std::tolower(letter); });
  for (const std::string& collective : failing_collectives(evidence))
    if (contains(small, fmt::format("_{}_", collective))) return true;
  return std::ranges::any_of(evidence.in_stacks, [&](const Component& one) {
    return name.starts_with(fmt::format("{}{}_{}_", kMca, one.framework, one.name));
  });
}

}  // namespace

void add_defaults(const Evidence& evidence, Changes& changes) {
  Variables given = evidence.settings;
  given.insert(evidence.user_file.begin(), evidence.user_file.end());
  for (const auto& [name, value] : given) {
    const std::optional<std::string> standard = default_of(evidence, name);
    if (!affects_job(evidence, name) || standard == value || (!standard && !evidence.settings.contains(name)))
      continue;
    Change change{.settings = {{name, standard}},
                  .what = fmt::format("going back from {}={} to the default", name, value),
                  .tie = shown_or(is_suspect(evidence, name), Tie::serving),
                  .cost = Cost::none,
                  .loss = fmt::format("Only what {} was set for.", name),
                  .is_put_back = true};
    // The default may be to do without the library that drives the fast network.
    if (name == "OMPI_MCA_pml" && evidence.ranks != 0 && !uses_btls(evidence)) {
      change.part = evidence.uses_ucx ? "ucx" : "ofi";
      change.cost = Cost::heavy;
      change.loss = "Open MPI chooses its transports itself, and between hosts may fall back to TCP.";
    }
    changes.push_back(std::move(change));
  }
}

}  // namespace ranktape::bisect
