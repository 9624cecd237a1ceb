// Hydra and srun pass the whole environment on unless they are given a list. Open MPI's launchers pass on
// only their own variables, and have several ways to name more, of which some exclude each other.
#include "bisect/launch_line.h"

#include <fmt/format.h>

#include <algorithm>

#include "tape/terms/runtime.h"

namespace ranktape::bisect {
namespace {

// Words of a command that set one variable.
struct Assignment {
  size_t words = 0;  // zero if they do not
  std::string name;
  std::optional<std::string> value;  // none if the variable is only passed on
};

Assignment assignment_in(const std::string& word, size_t words) {
  const size_t equals = word.find('=');
  if (equals == std::string::npos) return {words, word};
  return {words, word.substr(0, equals), word.substr(equals + 1)};
}

Assignment assignment_at(const Words& command, size_t at) {
  const std::string& word = command[at];
  const size_t left = command.size() - at - 1;
  if (!word.starts_with('-')) return contains(word, "=") ? assignment_in(word, 1) : Assignment{};
  const std::string option = word.substr(word.starts_with("--") ? 2 : 1);
  const bool is_hydras = option == "genv" || option == "env";
  if (left >= 1 && (option == "x" || (is_hydras && contains(command[at + 1], "="))))
    return assignment_in(command[at + 1], 2);
  if (left >= 2 && is_hydras) return {3, command[at + 1], command[at + 2]};
  if (left >= 2 && (option == "mca" || option == "gmca" || option == "omca" || option == "gomca"))
    return {3, "OMPI_MCA_" + command[at + 1], command[at + 2]};
  return {};
}

// The list without its entries for these settings, and with the names of those that have to be passed on.
std::string amended(const std::string& list, char separator, const job::Settings& settings,
                    Words& overrides) {
  Words entries;
  for (std::string& entry : split(list, separator)) {
    const Assignment one = assignment_in(entry, 1);
    if (!settings.contains(one.name)) {
      entries.push_back(std::move(entry));
    } else if (one.value) {
      overrides.push_back(std::move(entry));
    }
  }
  const bool passes_all = !entries.empty() && entries[0] == "ALL";
  for (const auto& [name, value] : settings)
    if (value && !passes_all) entries.push_back(name);
  return fmt::to_string(fmt::join(entries, std::string(1, separator)));
}

void take_off_overrides(LaunchLine& line, const job::Settings& settings) {
  Words kept;
  const Words& command = line.command;
  for (size_t at = 0; at < command.size();) {
    const Assignment one = assignment_at(command, at);
    const std::span<const std::string> words = std::span(command).subspan(at, std::max<size_t>(one.words, 1));
    if (at == 0 || one.words == 0 || !settings.contains(one.name)) {
      kept.insert(kept.end(), words.begin(), words.end());
    } else if (one.value) {
      line.overrides.push_back(fmt::to_string(fmt::join(words, " ")));
    }
    at += words.size();
  }
  line.command = std::move(kept);
}

void amend_lists(LaunchLine& line, size_t launcher, const Variables& environment,
                 const job::Settings& settings) {
  constexpr std::string_view kExport = "--export=";
  Words& command = line.command;
  const bool is_srun = launcher < command.size() && command[launcher].ends_with("srun");
  for (size_t at = launcher + 1; at < command.size(); at++) {
    const std::string& before = command[at - 1];
    if (before.ends_with("-genvlist") || before.ends_with("-envlist") || (is_srun && before == "--export"))
      command[at] = amended(command[at], ',', settings, line.overrides);
    if (is_srun && command[at].starts_with(kExport))
      command[at] =
          std::string(kExport) + amended(command[at].substr(kExport.size()), ',', settings, line.overrides);
  }
  // sbatch sets it when it is given --export.
  if (const auto list = environment.find("SLURM_EXPORT_ENV");
      list != environment.end() && list->second != "ALL" && list->second != "NONE")
    line.environment[list->first] = amended(list->second, ',', settings, line.overrides);
}

void forward_in_open_mpi(LaunchLine& line, size_t launcher, const Variables& environment,
                         const Evidence& evidence, const job::Settings& settings) {
  constexpr const char* kList = "OMPI_MCA_mca_base_env_list";
  job::Settings foreign = settings;
  std::erase_if(foreign, [](const auto& one) { return one.first.starts_with("OMPI_"); });
  if (foreign.empty()) return;
  // With this list, -x is an error.
  if (const std::string list = evidence.setting(kList); !list.empty()) {
    const job::Settings longer{{kList, amended(list, ';', foreign, line.overrides)}};
    take_off_overrides(line, longer);
    line.environment[kList] = longer.begin()->second;
    return;
  }
  Words names;
  for (const auto& [name, value] : foreign)
    if (value) names.push_back(name);
  if (launcher < line.command.size()) {
    auto place = line.command.begin() + static_cast<ptrdiff_t>(launcher) + 1;
    for (const std::string& name : names) place = line.command.insert(place, {"-x", name}) + 2;
  } else if (names.empty() || evidence.hosts < 2) {
    return;
  } else if (evidence.has_library("libopen-rte")) {
    // A script may use -x, and only this list, which stands for the -x of a tuning file, goes with that.
    line.environment[std::string(kList) + "_internal"] = fmt::to_string(fmt::join(names, ";"));
  } else {
    for (const char* list : {"PMIX_MCA_pmdl_ompi_include_envars", "PMIX_MCA_pmdl_ompi5_include_envars"})
      line.environment[list] =
          fmt::format("{},{}", environment.contains(list) ? environment.at(list) : "OMPI_*,OPAL_*",
                      fmt::join(names, ","));
  }
}

}  // namespace

LaunchLine launch_line(const Words& command, const Variables& environment, const Evidence& evidence,
                       const job::Settings& settings) {
  LaunchLine line{settings, command};
  if (settings.empty()) return line;
  take_off_overrides(line, settings);
  // Its position is past the end if a script hides it.
  const auto launcher =
      static_cast<size_t>(std::ranges::find_if(line.command, tape::is_launcher_name) - line.command.begin());
  amend_lists(line, launcher, environment, settings);
  if (evidence.launcher == tape::Launcher::open_mpi)
    forward_in_open_mpi(line, launcher, environment, evidence, settings);
  return line;
}

Variables settings_on(const Words& command) {
  Variables settings;
  for (size_t at = 1; at < command.size();) {
    const Assignment one = assignment_at(command, at);
    if (one.value) settings[one.name] = *one.value;
    at += std::max<size_t>(one.words, 1);
  }
  return settings;
}

}  // namespace ranktape::bisect
