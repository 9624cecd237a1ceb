// Ranks that ran into a limit of the process or the host.
#include <fmt/format.h>

#include <cstring>

#include "diagnose/below.h"
#include "job/words.h"

namespace ranktape::diagnose {
namespace {

using tape::Limit;

struct Words {
  std::string what;
  std::string advice;
};

Words words_for(Limit limit, uint64_t amount) {
  const std::string size = size_text(amount);
  const std::string everywhere = " on every host, where the launcher starts the ranks";
  switch (limit) {
    case Limit::descriptors:
      return {fmt::format("has used up its {} file descriptors", amount),
              "Close the files that the program leaks, or raise `ulimit -n`" + everywhere + "."};
    case Limit::host_descriptors:
      return {fmt::format("is on a host that has used up its {} open files", amount),
              "Find the process that holds them, or raise fs.file-max."};
    case Limit::locked_memory:
      return {fmt::format("may lock only {} of memory, and needs more", size),
              "Set `ulimit -l unlimited`" + everywhere + "."};
    case Limit::mappings:
      return {fmt::format("has used up its {} memory mappings", amount),
              "Find what maps memory and never unmaps it, or raise vm.max_map_count."};
    case Limit::address_space:
      return {fmt::format("has used up its {} of address space", size),
              "Raise `ulimit -v`" + everywhere + "."};
    case Limit::sysv_size:
      return {fmt::format("needs a larger System V segment than the {} that the host allows", size),
              "Raise kernel.shmmax, or avoid System V memory with UCX_TLS=^sysv."};
    case Limit::sysv_count:
      return {fmt::format("is on a host that has used up its {} System V segments", amount),
              "Remove stale segments (`ipcs -m`, `ipcrm`), raise kernel.shmmni, or avoid System V memory "
              "with UCX_TLS=^sysv."};
    case Limit::sysv_total:
      return {fmt::format("is on a host that has used up its {} of System V memory", size),
              "Remove stale segments (`ipcs -m`, `ipcrm`), raise kernel.shmall, or avoid System V memory "
              "with UCX_TLS=^sysv."};
    default: return {};
  }
}

Finding at_limit(const job::Rank& rank, const Words& words, const std::string& sequel) {
  return {.kind = job::Kind::resource_limit,
          .summary = fmt::format("Rank {} {}{}.", rank.rank, words.what, sequel),
          .culprits = {rank.rank},
          .advice = words.advice};
}

}  // namespace

Finding limit_met(const Scene& scene, const job::Rank& rank, const tape::Incident& incident) {
  const auto [error, bytes, limit, amount] = incident.values;
  const std::string_view function = rank.text_at(incident.text);
  const std::string during = function == call_name(incident.call)
                                 ? job::at_text(job::place_of_site(scene.job, rank, incident.site))
                                 : during_text(scene, rank, incident);
  Finding finding = at_limit(rank, words_for(static_cast<Limit>(limit), amount),
                             fmt::format(", so {} failed{}", function, during));
  const tape::Binary* caller = stacks::binary_at(rank.binaries(), incident.caller);
  finding.evidence.push_back(
      fmt::format("at {}, {}{}{} gave: {}", job::moment_text(scene.job, rank.time_of(incident.time)),
                  function, bytes != 0 ? " of " + size_text(bytes) : "",
                  caller != nullptr ? fmt::format(" in {}", file_name(caller->path)) : "",
                  std::strerror(static_cast<int>(error))));
  uint64_t registered = 0;
  for (const tape::Mkey& region : rank.tape.mkeys)
    if (region.life.layer == tape::Layer::verbs && region.life.created < incident.time &&
        (region.life.ended == 0 || region.life.ended > incident.time))
      registered += region.bytes;
  if (registered != 0)
    finding.evidence.push_back(fmt::format("it had {} registered by then", size_text(registered)));
  add_place(finding, job::place_of_site(scene.job, rank, incident.site));
  return finding;
}

std::optional<Finding> resource_limit(const Symptom& symptom) {
  const job::Rank& rank = symptom.rank;
  // The libraries get over some shortages, by another way of doing the same. The last one stuck.
  const std::vector<const tape::Incident*> incidents = symptom.incidents(tape::IncidentKind::exhausted);
  for (auto last = incidents.rbegin();
       last != incidents.rend() && (symptom.is_hang() || symptom.is_in_library() || !symptom.is_fault());
       ++last) {
    const tape::Incident& incident = **last;
    const auto [error, bytes, limit, amount] = incident.values;
    if (static_cast<Limit>(limit) == Limit::space) return std::nullopt;
    if (words_for(static_cast<Limit>(limit), amount).what.empty()) continue;
    Finding finding = limit_met(symptom.scene, rank, incident);
    finding.proven = !symptom.is_fault();
    return finding;
  }

  // The program's own calls are not recorded, but a process that ends at its limit has most likely met it.
  constexpr uint64_t kSlack = 2;
  const tape::Ending& ending = rank.tape.ending;
  if (!symptom.end.has_ending()) return std::nullopt;
  const bool lacks_descriptors =
      ending.descriptor_limit != 0 && ending.descriptors + kSlack >= ending.descriptor_limit;
  const bool lacks_mappings = ending.mapping_limit != 0 && ending.mappings + kSlack >= ending.mapping_limit;
  if (!lacks_descriptors && !lacks_mappings) return std::nullopt;
  Finding finding = at_limit(rank,
                             lacks_descriptors ? words_for(Limit::descriptors, ending.descriptor_limit)
                                               : words_for(Limit::mappings, ending.mapping_limit),
                             "");
  finding.evidence.push_back(
      fmt::format("it had {} when it ended", lacks_descriptors ? counted(ending.descriptors, "descriptor")
                                                               : counted(ending.mappings, "mapping")));
  return finding;
}

}  // namespace ranktape::diagnose
