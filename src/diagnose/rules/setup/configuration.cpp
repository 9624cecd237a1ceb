// configuration: settings that leave no transport, ranks whose settings or libraries differ, and system calls
// that a host or a container refuses. Settings differ in many healthy jobs, so they bid no clue, and explain
// only what nothing else does.
#include <cerrno>

#include "diagnose/symptom.h"

namespace ranktape::diagnose {
namespace {

std::vector<std::string> transport_selections(const job::RankDetails& details) {
  std::vector<std::string> names;
  for (const auto& [name, value] : details.settings) {
    const auto begins = [&name = name](const char* prefix) { return name.starts_with(prefix); };
    if ((name.starts_with("UCX_") && name.ends_with("_DEVICES")) ||
        (name.find("verbose") == std::string::npos &&
         std::ranges::any_of(std::array{"FI_PROVIDER", "MPIR_CVAR_CH4_NETMOD", "OMPI_MCA_btl", "OMPI_MCA_mtl",
                                        "OMPI_MCA_osc", "OMPI_MCA_pml", "OMPI_MCA_spml", "UCX_TLS"},
                             begins)))
      names.push_back(name);
  }
  return names;
}

bool has_failed_to_start(const Symptom& symptom) {
  return !symptom.is_fault && tape::role(symptom.end.call) == tape::Role::init;
}

// The call of UCX that found no transport, device or route.
const job::Incident* failed_selection(const Symptom& symptom) {
  for (const job::Incident* failure : symptom.incidents<job::UcxFailure>()) {
    const job::UcxStatus status = failure->as<job::UcxFailure>()->status;
    if (failure->layer == tape::Layer::ucp &&
        (status == job::UcxStatus::no_device || status == job::UcxStatus::unreachable))
      return failure;
  }
  return nullptr;
}

// The line in which MPI has said that none of its transports reaches a peer.
const job::Incident* complaint_of_no_transport(const Symptom& symptom) {
  for (const job::Incident* line : symptom.incidents<job::LogLine>())
    if (symptom.world.job.text(symptom.rank, line->as<job::LogLine>()->text).find("unable to reach") !=
        std::string_view::npos)
      return line;
  return nullptr;
}

std::optional<Explanation> unusable_transport(const Symptom& symptom) {
  const job::Incident* failure =
      symptom.is_fault && !symptom.is_in_library() ? nullptr : failed_selection(symptom);
  // A start may get over a failure of UCX, by another component.
  if (failure != nullptr && tape::role(failure->call) == tape::Role::init &&
      (symptom.is_hang() || symptom.is_fault))
    return std::nullopt;
  if (failure == nullptr && symptom.may_come_from_below()) failure = complaint_of_no_transport(symptom);
  const bool lacks_component = is_of_unmade_window(symptom.end);
  if (failure == nullptr && !has_failed_to_start(symptom) && !lacks_component) return std::nullopt;
  const std::vector<std::string> selections = transport_selections(symptom.world.details(symptom.rank));
  if (failure == nullptr && selections.empty() && !lacks_component) return std::nullopt;
  Configuration facts{&symptom.rank, failure, {}, selections};
  const auto* of_ucx = failure != nullptr ? failure->as<job::UcxFailure>() : nullptr;
  const job::Rank* peer = of_ucx != nullptr ? symptom.world.peer(of_ucx->peer) : nullptr;
  if (peer != nullptr ? peer->shares_host_with(symptom.rank)
                      : failure != nullptr && symptom.world.job.hosts.size() == 1)
    facts.wall = container_wall_of(symptom.world, symptom.rank);
  return Explanation{.facts = facts,
                     .culprits = {symptom.rank.rank},
                     .doubt = failure != nullptr ? Doubt::none : Doubt::circumstantial,
                     .blame = job::Blame::environment,
                     .is_proven = failure != nullptr};
}

std::optional<Explanation> no_device(const Symptom& symptom) {
  const job::Thread* thread = symptom.rank.thread(symptom.end.tid);
  if (thread == nullptr || thread->call.call != tape::Call::ibv_get_device_list) return std::nullopt;
  for (const job::Incident* line : symptom.incidents<job::LogLine>())
    if (line->call == tape::Call::ibv_get_device_list)
      return Explanation{
          .facts = Configuration{.rank = &symptom.rank, .failure = line, .lacks_devices = true},
          .culprits = {symptom.rank.rank},
          .blame = job::Blame::environment}
          .rests_on_record(false);
  return std::nullopt;
}

// Open MPI looks for a provider in every job, and needs one only if it has been told to use libfabric.
std::optional<Explanation> no_provider(const Symptom& symptom) {
  const job::Rank& rank = symptom.rank;
  const job::Thread* thread = rank.thread(symptom.end.tid);
  const job::RankDetails& details = symptom.world.details(rank);
  const bool was_needed =
      has_failed_to_start(symptom)
          ? rank.library != tape::Library::open_mpi || details.setting("OMPI_MCA_mtl") == "ofi"
          : thread != nullptr && thread->call.call == tape::Call::fi_getinfo;
  if (!was_needed || busiest_domain(rank) != nullptr) return std::nullopt;
  for (const job::Incident* incident : symptom.incidents<job::FabricFailure>())
    if (incident->as<job::FabricFailure>()->error == ENODATA)
      return Explanation{.facts = Configuration{&rank, incident, {}, transport_selections(details)},
                         .culprits = {rank.rank},
                         .blame = job::Blame::environment}
          .rests_on_record(has_failed_to_start(symptom));
  return std::nullopt;
}

std::optional<Explanation> differing_ranks(const Symptom& symptom) {
  const job::Thread* thread = symptom.rank.main_thread();
  const job::Incident* failure = failed_selection(symptom);
  const bool is_connecting = has_failed_to_start(symptom) || failure != nullptr ||
                             (symptom.may_come_from_below() && complaint_of_no_transport(symptom) != nullptr);
  // A wrong argument is the program's own doing, whatever differs.
  const bool is_internal = symptom.is_hang() || (symptom.end.kind == job::EndKind::fault &&
                                                 symptom.is_in_library() && !symptom.is_fault);
  if (!is_connecting && !(is_internal && thread != nullptr && thread->is_inside)) return std::nullopt;

  Configuration facts{&symptom.rank, failure};
  // Each rank is often given the device that is nearest to it.
  for (const SetupDifference& one : symptom.world.setup_differences())
    if (one.name != "UCX_NET_DEVICES" || is_connecting) facts.differences.push_back(&one);
  if (facts.differences.empty()) return std::nullopt;
  const std::vector<SetupDifference::Choice>& choices = facts.differences[0]->choices;
  const bool is_tie =
      choices[choices.size() - 2].ranks.size() == choices.back().ranks.size() && choices.back().value;
  Ranks odd;
  for (const SetupDifference::Choice& choice : std::span(choices).first(choices.size() - (is_tie ? 0 : 1)))
    append(odd, choice.ranks);
  return Explanation{.facts = facts,
                     .culprits = sorted(std::move(odd)),
                     .doubt = is_tie ? Doubt::tie : Doubt::circumstantial,
                     .blame = job::Blame::environment};
}

// Only the set-up of a host or a file system gives these.
bool is_refusal(int32_t error) {
  constexpr std::array kErrors = {EACCES,     EPERM,        EROFS,        ENOLCK, ENOSYS,
                                  EOPNOTSUPP, EIO,          ESTALE,       ENODEV, EADDRNOTAVAIL,
                                  EADDRINUSE, EAFNOSUPPORT, ENAMETOOLONG, ENOTDIR};
  return std::ranges::find(kErrors, error) != kErrors.end();
}

// All ranks of some hosts miss a file, and no rank of the first host does. A file that is absent everywhere
// may be looked for by the first rank alone.
bool is_path_unshared(const AnalyzedWorld& world, const SystemFailure& failure, const Ranks& failing) {
  if (failure.call->error != ENOENT || failure.subject.empty()) return false;
  std::set<std::string_view> hosts;
  for (const int32_t rank : failing) hosts.insert(world.find(rank)->host->name);
  return !hosts.contains(world.ranks[0].host->name) &&
         tape::is_collective(tape::role(failure.incident->call));
}

// With `needs_reason`, only one that is known to follow from how the ranks are set up.
std::optional<Explanation> refused_call(const Symptom& symptom, bool needs_reason) {
  if (!symptom.may_come_from_below()) return std::nullopt;
  const std::vector<const job::Incident*> incidents = symptom.incidents<job::FailedSystemCall>();
  for (auto last = incidents.rbegin(); last != incidents.rend(); ++last) {
    const SystemFailure failure(symptom.world.job, symptom.rank, **last);
    if (failure.is_routine()) continue;
    Configuration::Refusal refusal{failure, barrier_behind(symptom.world, failure),
                                   ranks_failing_like(symptom.world, failure)};
    refusal.is_path_unshared = !refusal.barrier && is_path_unshared(symptom.world, failure, refusal.ranks);
    const bool has_reason = refusal.barrier || refusal.is_path_unshared;
    // The ranks on which a file fails may leave a collective in which the others go on waiting.
    const bool has_parted_ranks = symptom.is_hang() && failure.subject.starts_with('/') &&
                                  failure.call->error != EFAULT &&
                                  tape::role(failure.incident->call) != tape::Role::init &&
                                  refusal.ranks.size() < symptom.world.ranks.size();
    if (needs_reason ? !has_reason : !is_refusal(failure.call->error) && !has_parted_ranks) continue;
    const Ranks culprits = refusal.ranks;
    Explanation found{.facts = Configuration{.rank = &symptom.rank, .refusal = std::move(refusal)},
                      .culprits = culprits,
                      .blame = job::Blame::environment};
    return found.rests_on_record(has_reason && !symptom.is_fault);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Explanation> Configuration::behind(const Symptom& symptom) {
  std::optional<Explanation> found = refused_call(symptom, true);
  if (!found) found = no_device(symptom);
  if (!found) found = differing_ranks(symptom);
  if (!found) found = no_provider(symptom);
  if (!found) found = unusable_transport(symptom);
  // Settings that merely choose transports say less than a call that was refused.
  if (std::optional<Explanation> refused =
          found && found->is_proven ? std::nullopt : refused_call(symptom, false);
      refused && (!found || !std::get<Configuration>(found->facts).refusal))
    return refused;
  return found;
}

}  // namespace ranktape::diagnose
