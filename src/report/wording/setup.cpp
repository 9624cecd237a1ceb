// The words for wrong-launcher, configuration and resource-limit.
#include <cstring>

#include "report/wording/fabric.h"
#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

using diagnose::SetupDifference;

std::string_view library_name(tape::Library library) {
  return library == tape::Library::mpich      ? "MPICH"
         : library == tape::Library::open_mpi ? "Open MPI"
                                              : "another MPI";
}

std::string_view launcher_name(tape::Launcher launcher) {
  switch (launcher) {
    case tape::Launcher::open_mpi: return "the mpirun of Open MPI";
    case tape::Launcher::hydra: return "Hydra, the mpirun of MPICH";
    case tape::Launcher::slurm: return "srun";
    case tape::Launcher::flux: return "Flux";
    case tape::Launcher::pals: return "PALS";
    default: return "a PMIx launcher";
  }
}

std::string difference_text(const SetupDifference& difference) {
  const auto has = [&](const SetupDifference::Choice& choice) {
    const std::string setting = !choice.value ? "no " + difference.name
                                : difference.is_library
                                    ? fmt::format("{} of {}", difference.name, *choice.value)
                                    : fmt::format("{}={}", difference.name, *choice.value);
    return fmt::format("{} {} {}", ranks_text(choice.ranks), choice.ranks.size() == 1 ? "has" : "have",
                       setting);
  };
  return fmt::format("{}, where {}", has(difference.choices.front()), has(difference.choices.back()));
}

void word_no_device(Writer& out, const diagnose::Configuration& facts) {
  const job::Rank& rank = *facts.rank;
  out.say("On rank {}, ibv_get_device_list{} found no device", rank.rank, out.at(rank, facts.failure->site));
  const auto host = out.job.hosts.find(rank.host->name);
  if (host == out.job.hosts.end() || host->second.adapters.empty()) {
    out.say(", and the kernel of {} shows none.", rank.host->name);
    return out.advise(
        "Check that the adapter's kernel driver is loaded, and that a container is given /dev/infiniband and "
        "/sys.");
  }
  out.say(", although the kernel of {} has one: libibverbs lacks its provider, or may not open it.",
          rank.host->name);
  for (const tape::Adapter& adapter : first_few(host->second.adapters))
    out.add_evidence("the kernel has {}", adapter.name);
  out.advise(
      "Install the provider library for this adapter, load the module ib_uverbs, and check the access to "
      "/dev/infiniband.");
}

void word_unusable_transport(Writer& out, const diagnose::Configuration& facts) {
  const job::Rank& rank = *facts.rank;
  const job::RankDetails& details = out.job.details(rank);
  std::string given;
  for (const std::string& name : facts.selections)
    given += fmt::format(", {}{}={}", given.empty() ? "with " : "", name, details.setting(name));
  if (facts.failure != nullptr && facts.failure->as<job::FabricFailure>() != nullptr)
    return word_no_provider(out, facts, given);
  if (facts.failure == nullptr && tape::role(rank.end.call) != tape::Role::init) {
    out.say(
        "Rank {}'s library gave up in {}, most likely because none of its one-sided (osc) components works "
        "between these ranks{}.",
        rank.rank, call_name(rank.end.call), given);
    return out.advise(
        "A site's settings may have switched off the one that would: see `ompi_info --param osc base --level "
        "9`. `ranktape bisect` tries the others.");
  }
  if (facts.failure != nullptr && facts.failure->as<job::LogLine>() != nullptr) {
    out.say("On rank {}, MPI found no transport that reaches a peer{}{}.", rank.rank,
            out.during(rank, *facts.failure), given);
  } else if (facts.failure == nullptr) {
    out.say("Rank {}'s library gave up in {}, most likely for want of a usable transport{}.", rank.rank,
            call_name(rank.end.call), given);
  } else {
    const job::Rank* peer = out.world.peer(facts.failure->as<job::UcxFailure>()->peer);
    out.say("On rank {}, UCX found no {}{}{}.", rank.rank,
            peer != nullptr ? fmt::format("transport that reaches rank {}", peer->rank)
                            : "usable transport or device",
            out.during(rank, *facts.failure), given);
  }
  if (!details.found_transports.empty())
    out.add_evidence("{} on {} has these transports and devices: {}", rank.ucx.name(), rank.host->name,
                     details.found_transports);
  if (facts.wall) return word_wall(out, rank, *facts.wall);
  if (facts.selections.empty())
    return out.advise(
        "Check with `ucx_info -d` that the hosts have a transport in common, and that its driver is loaded.");
  out.advise(
      "Unset these settings, or name only what every host has. `ucx_info -d` and `ompi_info` list that.");
}

// What the rank has run into, and what to do.
std::pair<std::string, std::string> limit_words(tape::Limit limit, uint64_t amount) {
  using tape::Limit;
  const std::string size = size_text(amount);
  const std::string everywhere = " on every host, where the launcher starts the ranks.";
  const auto free_sysv = [](std::string_view setting) {
    return fmt::format(
        "Remove stale segments (`ipcs -m`, `ipcrm`), raise {}, or avoid System V memory with UCX_TLS=^sysv.",
        setting);
  };
  switch (limit) {
    case Limit::descriptors:
      return {fmt::format("has used up its {} file descriptors", amount),
              "Close the files that the program leaks, or raise `ulimit -n`" + everywhere};
    case Limit::host_descriptors:
      return {fmt::format("is on a host that has used up its {} open files", amount),
              "Find the process that holds them, or raise fs.file-max."};
    case Limit::locked_memory:
      return {fmt::format("may lock only {} of memory, and needs more", size),
              "Set `ulimit -l unlimited`" + everywhere};
    case Limit::mappings:
      return {fmt::format("has used up its {} memory mappings", amount),
              "Find what maps memory and never unmaps it, or raise vm.max_map_count."};
    case Limit::address_space:
      return {fmt::format("has used up its {} of address space", size), "Raise `ulimit -v`" + everywhere};
    case Limit::sysv_size:
      return {fmt::format("needs a larger System V segment than the {} that the host allows", size),
              "Raise kernel.shmmax, or avoid System V memory with UCX_TLS=^sysv."};
    case Limit::sysv_count:
      return {fmt::format("is on a host that has used up its {} System V segments", amount),
              free_sysv("kernel.shmmni")};
    case Limit::sysv_total:
      return {fmt::format("is on a host that has used up its {} of System V memory", size),
              free_sysv("kernel.shmall")};
    default: return {"has run into a limit", "Compare `ulimit -a` on the hosts with what the job needs."};
  }
}

void word_pile(Writer& out, const job::Rank& rank, const diagnose::RequestPile& pile) {
  out.say(
      "Rank {} has {} requests that it has neither completed nor freed, most of them from {}{}, and the "
      "library has probably run out of room for them.",
      rank.rank, pile.pending, call_name(pile.example->call), out.at(rank, pile.example->site));
  out.add_site(rank, pile.example->site);
  out.advise(
      "Complete each of these requests with MPI_Wait or MPI_Test, or release it with MPI_Request_free, and "
      "keep fewer under way at a time.");
}

}  // namespace

void word(Writer& out, const diagnose::WrongLauncher& facts) {
  const job::Rank& rank = *facts.first;
  if (facts.others_alone != 0) {
    out.say(
        "This process and {} got none of the launcher's variables, so each is rank 0 of a world of size 1.",
        counted(facts.others_alone, "other"));
    return out.advise(
        "Something between the launcher and the program clears the environment, as sudo and `env -i` do. "
        "Have it keep the variables that begin with PMI, OMPI_ and SLURM_.");
  }
  const job::Numbering& numbering = rank.numbering;
  out.say(
      "The program uses {}, and was started by {}. Its {} processes did not find each other: each is rank 0 "
      "of a world of its own.",
      library_name(rank.library), launcher_name(numbering.launcher), numbering.launcher_size);
  out.add_evidence("the launcher says {} ranks, and MPI_Comm_size says 1 on {}", numbering.launcher_size,
                   ranks_text(out.found.culprits));
  for (const tape::Binary& binary : out.job.details(rank).binaries)
    if (file_name(binary.path).starts_with("libmpi.") || file_name(binary.path).starts_with("libmpich."))
      out.add_evidence("the program loaded {}", binary.path);
  if (numbering.launcher == tape::Launcher::slurm)
    return out.advise("Give srun the --mpi option that this library needs (see `srun --mpi=list`).");
  out.advise("Use the mpirun of {}, or rebuild the program with the launcher's mpicc.",
             library_name(rank.library));
}

void word(Writer& out, const diagnose::Configuration& facts) {
  if (facts.refusal) return word(out, *facts.refusal);
  if (facts.failure != nullptr) out.add_site(*facts.rank, facts.failure->site);
  if (facts.lacks_devices) return word_no_device(out, facts);
  if (facts.differences.empty()) return word_unusable_transport(out, facts);
  out.say("The ranks are not set up alike: {}.", difference_text(*facts.differences[0]));
  for (const SetupDifference* other : first_few(facts.differences).subspan(1))
    out.add_evidence("{}", difference_text(*other));
  out.advise(
      "Give all ranks the same settings and libraries. Look at what the launcher forwards (-x, --export), "
      "and at each host's start-up files and modules.");
}

void word(Writer& out, const diagnose::ResourceLimit& facts) {
  const job::Rank& rank = *facts.rank;
  if (facts.refusal) return word_shortage(out, *facts.refusal);
  if (facts.pile) return word_pile(out, rank, *facts.pile);
  const auto [what, advice] = limit_words(facts.limit, facts.usage.limit);
  out.advise("{}", advice);
  if (facts.failure == nullptr) {
    out.say("Rank {} {}.", rank.rank, what);
    return out.add_evidence(
        "it had {} when it ended",
        counted(facts.usage.used, facts.limit == tape::Limit::descriptors ? "descriptor" : "mapping"));
  }
  const job::Incident& incident = *facts.failure;
  const job::Exhaustion& lack = *incident.as<job::Exhaustion>();
  const std::string_view function = out.job.text(rank, lack.subject);
  out.say("Rank {} {}, so {} failed{}.", rank.rank, what, function,
          function == call_name(incident.call) ? out.at(rank, incident.site) : out.during(rank, incident));
  const tape::Binary* caller = out.job.details(rank).binary_at(incident.caller);
  out.add_evidence("at {}, {}{}{} gave: {}", out.moment(incident.first), function,
                   lack.bytes != 0 ? " of " + size_text(lack.bytes) : "",
                   caller != nullptr ? fmt::format(" in {}", file_name(caller->path)) : "",
                   std::strerror(lack.error));
  uint64_t registered = 0;
  for (const job::Region& region : rank.regions)
    if (region.life.layer == tape::Layer::verbs && region.life.created < incident.first &&
        (region.life.ended == 0 || region.life.ended > incident.first))
      registered += region.bytes;
  if (registered != 0) out.add_evidence("it had {} registered by then", size_text(registered));
  out.add_site(rank, incident.site);
}

}  // namespace ranktape::report
