// Settings that leave no transport, and ranks whose settings or libraries differ.
#include <fmt/format.h>

#include <algorithm>

#include "diagnose/below.h"
#include "job/words.h"
#include "tape/format/variables.h"

namespace ranktape::diagnose {
namespace {

using Settings = std::map<std::string, std::string>;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(), [&](auto prefix) { return text.starts_with(prefix); });
}

bool selects_transport(std::string_view name) {
  for (const std::string_view one :
       {"UCX_TLS", "UCX_NET_DEVICES", "UCX_SHM_DEVICES", "UCX_SELF_DEVICES", "OMPI_MCA_pml", "OMPI_MCA_btl",
        "OMPI_MCA_mtl", "OMPI_MCA_osc", "OMPI_MCA_spml", "OMPI_MCA_btl_tcp_if_include",
        "OMPI_MCA_btl_tcp_if_exclude", "FI_PROVIDER", "MPIR_CVAR_CH4_NETMOD"})
    if (name == one) return true;
  return false;
}

// What a rank's libraries go by: its variables, and the builds of the libraries themselves.
Settings settings_of(const job::Rank& rank) {
  Settings settings;
  for (const auto& [name, value] : rank.settings())
    if (tape::must_agree(name)) settings[std::string(name)] = fmt::format("{}={}", name, value);
  for (const tape::Binary& binary : rank.binaries()) {
    const std::string_view name = file_name(binary.path);
    if (starts_with_any(name, {"libmpi.", "libmpich.", "liboshmem.", "libucp.", "libuct."}) &&
        !binary.build_id.empty())
      settings.try_emplace(
          std::string(name.substr(0, name.find('.'))),
          fmt::format("{} of build {}", name.substr(0, name.find('.')), binary.build_id.substr(0, 12)));
  }
  return settings;
}

bool has_failed_to_start(const Symptom& symptom) {
  return !symptom.is_hang() && !symptom.is_fault() &&
         tape::role(symptom.rank.tape.ending.call) == tape::Role::init;
}

// The call of UCX that found no transport, device or route.
const tape::Incident* failed_selection(const Symptom& symptom) {
  for (const tape::Incident* failure : symptom.incidents(tape::IncidentKind::ucx_failure)) {
    const std::string status = ucx_status_text(failure->values[0]);
    if (failure->layer == tape::Layer::ucp &&
        (status == "UCS_ERR_NO_DEVICE" || status == "UCS_ERR_UNREACHABLE"))
      return failure;
  }
  return nullptr;
}

std::vector<std::string> selections_of(const job::Rank& rank) {
  std::vector<std::string> selections;
  for (const auto& [name, value] : rank.settings())
    if (selects_transport(name)) selections.push_back(fmt::format("{}={}", name, value));
  return selections;
}

}  // namespace

std::optional<Finding> unusable_transport(const Symptom& symptom) {
  const job::Rank& rank = symptom.rank;
  const tape::Incident* failure =
      symptom.is_fault() && !symptom.is_in_library() ? nullptr : failed_selection(symptom);
  const std::vector<std::string> selections = selections_of(rank);
  // A start may get over a failure of UCX, by another component.
  if (failure != nullptr && tape::role(failure->call) == tape::Role::init &&
      (symptom.is_hang() || symptom.is_fault()))
    return std::nullopt;
  if (failure == nullptr && (selections.empty() || !has_failed_to_start(symptom))) return std::nullopt;

  Finding finding{.kind = job::Kind::configuration, .proven = failure != nullptr, .culprits = {rank.rank}};
  const std::string given = selections.empty() ? "" : fmt::format(", with {}", fmt::join(selections, ", "));
  if (failure == nullptr) {
    finding.summary =
        fmt::format("Rank {}'s library gave up in {}, most likely for want of a usable transport{}.",
                    rank.rank, call_name(rank.tape.ending.call), given);
  } else {
    const job::Rank* peer = symptom.scene.rank_of_worker(failure->values[1]);
    finding.summary = fmt::format("On rank {}, UCX found no {}{}{}.", rank.rank,
                                  peer != nullptr ? fmt::format("transport that reaches rank {}", peer->rank)
                                                  : "usable transport or device",
                                  during_text(symptom.scene, rank, *failure), given);
    add_place(finding, job::place_of_site(symptom.scene.job, rank, failure->site));
  }
  const std::string_view found = rank.text_at(rank.tape.process.transports);
  if (!found.empty())
    finding.evidence.push_back(fmt::format("{} on {} has these transports and devices: {}",
                                           job::ucx_text(rank.tape.process), rank.host.name, found));
  finding.advice = selections.empty() ? "Check with `ucx_info -d` that the hosts have a transport in common, "
                                        "and that its driver is loaded."
                                      : "Unset these settings, or name only what every host has. `ucx_info "
                                        "-d` and `ompi_info` list that.";
  return finding;
}

std::optional<Finding> differing_ranks(const Symptom& symptom) {
  const tape::Thread* thread = symptom.rank.main_thread();
  const bool is_connecting = has_failed_to_start(symptom) || failed_selection(symptom) != nullptr;
  // A wrong argument is the program's own doing, whatever differs.
  const bool is_internal = symptom.is_hang() || (symptom.end.kind == job::EndKind::fault &&
                                                 symptom.is_in_library() && !symptom.is_fault());
  if (!is_connecting && !(is_internal && thread != nullptr && thread->inside != 0)) return std::nullopt;

  std::map<std::string, std::map<std::string, std::vector<int32_t>>> holders;
  std::vector<std::pair<std::vector<int32_t>, Settings>> all;
  std::map<uint64_t, size_t> by_setup;
  for (const job::Rank& rank : symptom.scene.world.ranks) {
    const auto [known, is_new] = by_setup.try_emplace(rank.likeness.setup, all.size());
    if (is_new || rank.likeness.setup == 0) all.emplace_back(std::vector<int32_t>(), settings_of(rank));
    all[rank.likeness.setup != 0 ? known->second : all.size() - 1].first.push_back(rank.rank);
  }
  for (const auto& [ranks, settings] : all)
    for (const auto& [name, value] : settings) holders[name];
  for (auto& [name, values] : holders) {
    for (const auto& [ranks, settings] : all) {
      const auto found = settings.find(name);
      // A rank may not have got as far as loading a library.
      if (found == settings.end() && name.starts_with("lib")) continue;
      std::vector<int32_t>& side = values[found != settings.end() ? found->second : "no " + name];
      side.insert(side.end(), ranks.begin(), ranks.end());
    }
  }

  Finding finding{.kind = job::Kind::configuration};
  for (const auto& [name, values] : holders) {
    // Each rank is often given the device that is nearest to it.
    if (values.size() < 2 || (name == "UCX_NET_DEVICES" && !is_connecting)) continue;
    std::vector<std::pair<std::string, std::vector<int32_t>>> sides(values.begin(), values.end());
    // On a tie, those that were given a setting are the odd ones.
    std::stable_sort(sides.begin(), sides.end(), [](const auto& a, const auto& b) {
      return std::pair(a.second.size(), a.first.starts_with("no ")) <
             std::pair(b.second.size(), b.first.starts_with("no "));
    });
    const auto has = [](const auto& side) {
      return fmt::format("{} {} {}", ranks_text(side.second), side.second.size() == 1 ? "has" : "have",
                         side.first);
    };
    const std::string line = fmt::format("{}, where {}", has(sides.front()), has(sides.back()));
    if (!finding.summary.empty()) {
      if (finding.evidence.size() < kMostLines) finding.evidence.push_back(line);
      continue;
    }
    finding.summary = fmt::format("The ranks are not set up alike: {}.", line);
    const bool is_tie = sides[sides.size() - 2].second.size() == sides.back().second.size() &&
                        !sides.back().first.starts_with("no ");
    for (size_t i = 0; i + (is_tie ? 0 : 1) < sides.size(); i++)
      finding.culprits.insert(finding.culprits.end(), sides[i].second.begin(), sides[i].second.end());
  }
  if (finding.summary.empty()) return std::nullopt;
  finding.culprits = *make_set(std::move(finding.culprits));
  if (const tape::Incident* failure = failed_selection(symptom))
    add_place(finding, job::place_of_site(symptom.scene.job, symptom.rank, failure->site));
  finding.advice =
      "Give all ranks the same settings and libraries. Look at what the launcher forwards (-x, --export), "
      "and at each host's start-up files and modules.";
  return finding;
}

}  // namespace ranktape::diagnose
