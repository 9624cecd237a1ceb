// Compares what two runs were made of, and where they ran.
#include <fmt/format.h>

#include <set>

#include "base/quantities.h"
#include "base/rank_lists.h"
#include "diagnose/joins/contrasts.h"
#include "report/diff/differences.h"
#include "report/time_spent.h"
#include "tape/terms/runtime.h"

namespace ranktape::report {
namespace {

using Topic = Difference::Topic;

// What a run's ranks have for one thing, however many of them there are.
struct Values {
  std::set<std::string> compared;
  std::set<std::string> shown;  // if that says more

  std::string text() const {
    constexpr size_t kMostValues = 8;
    const std::set<std::string>& all = shown.empty() ? compared : shown;
    const auto end = std::next(all.begin(), static_cast<ptrdiff_t>(std::min(all.size(), kMostValues)));
    return fmt::format("{}{}", fmt::join(all.begin(), end, "; "),
                       end != all.end() ? fmt::format("; and {} more", all.size() - kMostValues) : "");
  }
};

using RunSetup = std::map<std::pair<Topic, std::string>, Values>;

void add_binaries(const diagnose::JoinedWorld& world, const job::Rank& rank, RunSetup& setup) {
  // A run that reaches MPI_Finalize unloads what one that hangs still has.
  std::vector<tape::Binary> binaries = world.details(rank).binaries;
  for (const job::UnloadedBinary& gone : world.details(rank).unloaded) binaries.push_back(gone.binary);
  const auto host = world.job.hosts.find(rank.host->name);
  for (const tape::Binary& binary : binaries) {
    const std::string_view file = file_name(binary.path);
    if (file.starts_with("libranktape.") || !binary.path.starts_with('/')) continue;
    // A version in the file's name is a value, and no part of what the library is called.
    const size_t suffix = file.find(".so");
    const std::string name(file.substr(0, suffix != std::string_view::npos ? suffix + 3 : suffix));
    Values& values =
        &binary == binaries.data() ? setup[{Topic::program, "executable"}] : setup[{Topic::library, name}];
    const bool is_link = host != world.job.hosts.end() && host->second.real_names.contains(binary.path);
    values.compared.insert(diagnose::build_of(binary));
    values.shown.insert(fmt::format("{} ({}{})", binary.path,
                                    is_link ? host->second.real_names.at(binary.path) + ", " : "",
                                    diagnose::build_of(binary)));
  }
}

// The recorder's own library is in LD_PRELOAD, under whatever path it was installed at.
std::string without_recorder(std::string list) {
  if (const size_t name = list.find("libranktape.so"); name != std::string::npos) {
    const size_t start = list.find_last_of(": ", name) + 1;
    list.erase(start, list.find_first_of(": ", name) - start);
  }
  list.erase(0, list.find_first_not_of(": "));
  return list.substr(0, list.find_last_not_of(": ") + 1);
}

void add_variables(const job::RankDetails& details, RunSetup& setup) {
  for (const auto& [name, value] : details.settings) {
    const auto has = [&name = name](std::string_view part) { return name.find(part) != std::string::npos; };
    if (!tape::is_users_setting(name) || has("tmpdir") || has("session") || has("JOBID")) continue;
    const std::string text = name == "LD_PRELOAD" ? without_recorder(value) : value;
    const bool places_ranks = has("binding") || has("bind_to") || has("rmaps") || has("cpu_list") ||
                              has("cpu_set") || has("I_MPI_PIN");
    if (!text.empty())
      setup[{places_ranks ? Topic::placement : Topic::variable, places_ranks ? "variable " + name : name}]
          .compared.insert(text);
  }
}

std::optional<Topic> topic_of(diagnose::Contrast::Topic topic, std::string_view name) {
  using Of = diagnose::Contrast::Topic;
  if (topic == Of::limits) return Topic::limit;
  if (topic == Of::devices && name.starts_with("transports")) return Topic::transport;
  // Which file systems hold the binaries says more about temporary paths than about the host.
  const bool is_of_host =
      topic == Of::devices || topic == Of::system || (topic == Of::file_systems && name == "/dev/shm");
  return is_of_host ? std::optional(Topic::host) : std::nullopt;
}

RunSetup setup_of(const diagnose::JoinedWorld& world) {
  RunSetup setup;
  const std::vector<const job::Rank*> ranks = diagnose::sample_of(world, {});
  for (const job::Rank* rank : ranks) {
    const job::RankDetails& details = world.details(*rank);
    add_binaries(world, *rank, setup);
    add_variables(details, setup);
    if (!details.time.processors.empty())
      setup[{Topic::placement, "processors of a rank"}].compared.insert(rank_list(details.time.processors));
    const size_t arguments = details.command.find(' ');
    if (arguments != std::string::npos)
      setup[{Topic::command, "arguments"}].compared.insert(details.command.substr(arguments + 1));
  }
  for (const auto& [key, by_rank] : diagnose::traits_of(world, ranks))
    if (const std::optional<Topic> topic = topic_of(key.first, key.second))
      for (const auto& [rank, value] : by_rank) setup[{*topic, key.second}].compared.insert(value);
  for (const std::string& transport : transports_of(world, false))
    setup[{Topic::transport, "transports in use"}].compared.insert(transport);

  std::map<std::string, size_t> by_host;
  for (const job::Rank& rank : world.ranks) by_host[rank.host->name]++;
  setup[{Topic::placement, "ranks"}].compared = {
      fmt::format("{} on {}", world.size, counted(by_host.size(), "host"))};
  for (const auto& [host, count] : by_host) setup[{Topic::host, "names"}].compared.insert(host);
  return setup;
}

}  // namespace

std::vector<Difference> differences_of_setup(const diagnose::JoinedWorld& a, const diagnose::JoinedWorld& b) {
  RunSetup first = setup_of(a);
  RunSetup second = setup_of(b);
  for (const auto& [key, values] : second) first[key];
  std::vector<Difference> all;
  for (const auto& [key, ours] : first) {
    const Values& theirs = second[key];
    const bool is_in_both = !ours.compared.empty() && !theirs.compared.empty();
    // An older recording does not have all that a newer one has.
    const bool counts_absence =
        key.first <= Topic::variable || key.first == Topic::command || key.second.starts_with("variable ");
    if (ours.compared == theirs.compared || (!is_in_both && !counts_absence)) continue;
    // Another MPI matters more than the many libraries that come with it.
    const bool is_component = key.first == Topic::library && !is_in_both && !key.second.starts_with("libmpi");
    all.push_back({is_component ? Topic::component : key.first, key.second, ours.text(), theirs.text()});
  }
  std::ranges::stable_sort(all, {}, &Difference::topic);
  return all;
}

}  // namespace ranktape::report
