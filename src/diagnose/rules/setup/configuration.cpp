// configuration: settings that leave no transport, and ranks whose settings or libraries differ. Settings
// differ in many healthy jobs, so this bids no clue, and explains only what nothing else does.
#include "diagnose/symptom.h"

namespace ranktape::diagnose {
namespace {

std::vector<std::string> transport_selections(const job::RankDetails& details) {
  std::vector<std::string> names;
  for (const char* name :
       {"FI_PROVIDER", "MPIR_CVAR_CH4_NETMOD", "OMPI_MCA_btl", "OMPI_MCA_btl_tcp_if_exclude",
        "OMPI_MCA_btl_tcp_if_include", "OMPI_MCA_mtl", "OMPI_MCA_osc", "OMPI_MCA_pml", "OMPI_MCA_spml",
        "UCX_NET_DEVICES", "UCX_SELF_DEVICES", "UCX_SHM_DEVICES", "UCX_TLS"})
    if (details.settings.contains(name)) names.emplace_back(name);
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

std::optional<Explanation> unusable_transport(const Symptom& symptom) {
  const job::Incident* failure =
      symptom.is_fault && !symptom.is_in_library() ? nullptr : failed_selection(symptom);
  // A start may get over a failure of UCX, by another component.
  if (failure != nullptr && tape::role(failure->call) == tape::Role::init &&
      (symptom.is_hang() || symptom.is_fault))
    return std::nullopt;
  if (failure == nullptr && !has_failed_to_start(symptom)) return std::nullopt;
  const std::vector<std::string> selections = transport_selections(symptom.world.details(symptom.rank));
  if (failure == nullptr && selections.empty()) return std::nullopt;
  return Explanation{.facts = Configuration{&symptom.rank, failure, {}, selections},
                     .culprits = {symptom.rank.rank},
                     .doubt = failure != nullptr ? Doubt::none : Doubt::circumstantial,
                     .blame = job::Blame::environment,
                     .is_proven = failure != nullptr};
}

std::optional<Explanation> differing_ranks(const Symptom& symptom) {
  const job::Thread* thread = symptom.rank.main_thread();
  const job::Incident* failure = failed_selection(symptom);
  const bool is_connecting = has_failed_to_start(symptom) || failure != nullptr;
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

}  // namespace

std::optional<Explanation> Configuration::behind(const Symptom& symptom) {
  std::optional<Explanation> found = differing_ranks(symptom);
  return found ? found : unusable_transport(symptom);
}

}  // namespace ranktape::diagnose
