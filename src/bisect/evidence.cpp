#include "bisect/evidence.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantities.h"
#include "base/rank_lists.h"

namespace ranktape::bisect {
namespace {

constexpr size_t kMostCulprits = 8;

void add_once(std::vector<Component>& all, const Component& one) {
  if (std::find(all.begin(), all.end(), one) == all.end()) all.push_back(one);
}

// mca_fcoll_dynamic_gen2.so is fcoll/dynamic_gen2, and so is mca_fcoll_dynamic_gen2_component.
std::optional<Component> component_named(std::string_view name, std::string_view suffix) {
  if (!name.starts_with("mca_") || !name.ends_with(suffix) || contains(name, "_base_")) return std::nullopt;
  name.remove_suffix(suffix.size());
  const size_t split_at = name.find('_', 4);
  if (split_at == std::string_view::npos) return std::nullopt;
  return Component{std::string(name.substr(4, split_at - 4)), std::string(name.substr(split_at + 1))};
}

// A component that is built into a library shows only in the names of its functions.
std::optional<Component> component_of(const stacks::Frame& frame, const std::vector<Component>& built_in) {
  if (std::optional<Component> plugin = component_named(file_name(frame.module), ".so")) return plugin;
  std::string function = frame.function + "_";
  for (const auto& [shared, own] :
       {std::pair("mca_common_ompio_", "mca_io_ompio_"), std::pair("NBC_", "mca_coll_libnbc_")})
    if (function.starts_with(shared)) function = own;
  const std::string_view rest = std::string_view(function).substr(function.find('_') + 1);
  std::optional<Component> best;
  for (const Component& one : built_in)
    if (rest.starts_with(fmt::format("{}_{}_", one.framework, one.name)) &&
        (!best || one.name.size() > best->name.size()))
      best = one;
  return best;
}

class Collector {
 public:
  Collector(const job::Job& job, Evidence& evidence) : job_(job), evidence_(evidence) {}

  void add_state(const job::Rank& rank) {
    if (rank.library != tape::Library::none) evidence_.mpi = rank.library;
    if (rank.ucx.major != 0) evidence_.ucx = rank.ucx;
    evidence_.launcher = rank.numbering.launcher;
    evidence_.uses_ucx |= std::ranges::any_of(
        rank.workers, [](const job::Worker& worker) { return worker.life.layer == tape::Layer::ucp; });
    for (const job::Thread& thread : rank.threads)
      if (thread.is_programs() && thread.activity != job::Activity::outside)
        evidence_.calls.insert(thread.call.call);
    if (rank.end.call != tape::Call::none) evidence_.calls.insert(rank.end.call);
    for (const job::Operation& operation : rank.operations) {
      evidence_.calls.insert(operation.call);
      evidence_.is_blocked_in_send |= operation.is_send();
    }
    evidence_.progress += static_cast<uint64_t>(rank.phase);
    for (const job::Channel& channel : rank.channels) evidence_.progress += channel.sent + channel.received;
    for (const job::Comm& comm : rank.comms) {
      evidence_.progress += comm.collectives_entered;
      evidence_.has_windows |= comm.kind == tape::CommKind::window;
      evidence_.has_files |= comm.kind == tape::CommKind::file;
    }
  }

  void add_details(const job::Rank& rank) {
    const job::RankDetails& details = job_.details(rank);
    evidence_.settings.insert(details.settings.begin(), details.settings.end());
    for (const tape::Binary& binary : details.binaries) add_binary(binary);
    for (const job::Endpoint& endpoint : details.endpoints)
      if (endpoint.life.layer == tape::Layer::ucp || endpoint.life.layer == tape::Layer::uct)
        for (std::string& transport : split(endpoint.transports, ' '))
          evidence_.ucx_used.insert(std::move(transport));
    for (const job::Endpoint& endpoint : details.endpoints)
      if (endpoint.life.layer == tape::Layer::ofi && endpoint.peer != 0)
        evidence_.providers.insert(endpoint.transports.substr(0, endpoint.transports.find_first_of(";/")));
    for (std::string& transport : split(details.found_transports, ' '))
      evidence_.ucx_found.insert(std::move(transport));
    for (const job::Incident& incident : rank.incidents) {
      if (const auto* line = incident.as<job::LogLine>()) add_complaint(details.text(line->text));
      evidence_.uses_ucx |= incident.as<job::UcxFailure>() != nullptr;
    }
    add_complaint(rank.end.message);
    if (const tape::RawStack* stack = job_.main_stack(rank)) add_stack(rank, *stack);
    for (const tape::RawStack& stack : details.stacks)
      if (const job::Thread* thread = rank.thread(stack.tid); thread != nullptr && thread->is_programs())
        add_stack(rank, stack);
  }

  void add_complaint(std::string_view text) {
    if (!text.empty() && seen_.emplace(text).second) evidence_.complaints.append(text).append("\n");
  }

 private:
  void add_binary(const tape::Binary& binary) {
    const std::string_view file = file_name(binary.path);
    const std::string_view stem = file.substr(0, file.find('.'));
    if (!evidence_.libraries.emplace(stem).second) return;
    if (const std::optional<Component> plugin = component_named(file, ".so"))
      add_once(evidence_.plugins, *plugin);
    if (stem == "libopen-pal") evidence_.open_mpi_library = binary.path;
    if (stem != "libopen-pal" && stem != "libmpi" && stem != "libopen_mpi" && stem != "liboshmem") return;
    for (const stacks::Symbol& symbol : job_.symbols_of(binary))
      if (const auto one = symbol.is_function ? std::nullopt : component_named(symbol.name, "_component"))
        add_once(evidence_.built_in, *one);
  }

  void add_stack(const job::Rank& rank, const tape::RawStack& stack) {
    for (const stacks::Frame& frame : job_.frames(rank, stack)) {
      if (frame.origin == stacks::Origin::user) continue;
      const std::string line = fmt::format("{} {}\n", frame.function, file_name(frame.module));
      if (!seen_.insert(line).second) continue;
      evidence_.stacks += line;
      if (const std::optional<Component> one = component_of(frame, evidence_.built_in))
        add_once(evidence_.in_stacks, *one);
    }
  }

  const job::Job& job_;
  Evidence& evidence_;
  Names seen_;
};

void add_hosts(const job::Job& job, const job::World& world, Evidence& evidence) {
  Names hosts;
  for (const job::Rank& rank : world.ranks) hosts.insert(rank.host->name);
  evidence.ranks = world.ranks.size();
  evidence.hosts = hosts.size();
  evidence.shares_hosts = hosts.size() < world.ranks.size() || hosts.size() == 1;
  for (const auto& [host, facts] : job.hosts) {
    if (!hosts.contains(host)) continue;
    for (const tape::Adapter& adapter : facts.adapters) evidence.adapters.insert(adapter.name);
    for (const tape::Interface& interface : facts.interfaces)
      for (const std::string& address : interface.addresses)
        if (interface.is_running) evidence.interfaces[host].push_back({interface.name, address});
  }
}

}  // namespace

std::vector<std::string> split(std::string_view list, char separator) {
  std::vector<std::string> items;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(separator));
    if (!item.empty()) items.emplace_back(item);
    list.remove_prefix(std::min(list.size(), item.size() + 1));
  }
  return items;
}

bool contains(std::string_view text, std::string_view word) {
  return text.find(word) != std::string_view::npos;
}

bool Evidence::has_library(std::string_view prefix) const {
  const auto found = libraries.lower_bound(prefix);
  return found != libraries.end() && found->starts_with(prefix);
}

bool Evidence::shows(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return contains(stacks, word) || contains(complaints, word); });
}

bool Evidence::was_in(std::initializer_list<std::string_view> words) const {
  for (const tape::Call call : calls)
    for (const std::string_view word : words)
      if (contains(tape::info(call).name, word)) return true;
  return false;
}

std::string Evidence::setting(const std::string& name) const {
  for (const Variables* source : {&settings, &user_file})
    if (const auto found = source->find(name); found != source->end()) return found->second;
  return "";
}

Evidence evidence_of(const job::Job& job, const job::Finding& finding) {
  Evidence evidence{.finding = finding};
  if (job.worlds.empty()) return evidence;
  const size_t last = job.worlds.size() - 1;
  const job::World& world =
      job.worlds[finding.kind.empty() ? last : std::min(static_cast<size_t>(finding.world), last)];
  Collector collector(job, evidence);
  collector.add_complaint(finding.summary);
  for (const std::string& line : finding.evidence) collector.add_complaint(line);
  for (const int32_t culprit :
       std::span(finding.culprits).first(std::min(finding.culprits.size(), kMostCulprits)))
    if (const job::Rank* rank = world.find(culprit)) collector.add_details(*rank);
  std::set<std::pair<uint64_t, uint64_t>> alike;
  for (const job::Rank& rank : world.ranks) {
    collector.add_state(rank);
    if (rank.fingerprints.setup == 0 ||
        alike.emplace(rank.fingerprints.setup, rank.fingerprints.place).second)
      collector.add_details(rank);
  }
  evidence.uses_ucx |= !evidence.ucx_used.empty();
  add_hosts(job, world, evidence);
  return evidence;
}

std::string why_not_applied(const job::Job& job, const job::Settings& settings) {
  for (const job::World& world : job.worlds) {
    for (const auto& [name, wanted] : settings) {
      std::map<uint64_t, std::string_view> by_setup;
      std::map<std::string_view, std::vector<int32_t>> others;
      for (const job::Rank& rank : world.ranks) {
        if (rank.unrecorded) continue;
        const uint64_t setup = rank.fingerprints.setup;
        if (setup == 0 || !by_setup.contains(setup)) by_setup[setup] = job.details(rank).setting(name);
        if (by_setup[setup] != wanted.value_or("")) others[by_setup[setup]].push_back(rank.rank);
      }
      if (others.empty()) continue;
      const auto& [value, ranks] = *others.rbegin();
      if (value.empty()) return fmt::format("the launcher did not pass {} to {}", name, ranks_text(ranks));
      return fmt::format("a launch line or script overrides it, and gave {} {}={}", ranks_text(ranks), name,
                         value);
    }
  }
  return "";
}

}  // namespace ranktape::bisect
