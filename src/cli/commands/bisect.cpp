#include <fmt/format.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/quantities.h"
#include "base/rank_lists.h"
#include "cli/bisect/trials.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/run/nesting.h"
#include "cli/run/site_file.h"
#include "job/load/recording_files.h"
#include "report/bisection.h"
#include "report/json.h"
#include "report/printable.h"
#include "tape/format/variables.h"

namespace ranktape::cli {
namespace {

bisect::SearchLimits limits_of(const BisectOptions& options) {
  bisect::SearchLimits limits{.spares_program = !options.anyway};
  if (!options.runs) return limits;
  const int runs = parse_number(*options.runs).value_or(0);
  if (runs < 1)
    throw UsageError(fmt::format("--runs is \"{}\". Give a number of runs, from 1", *options.runs));
  limits.runs = runs;
  return limits;
}

std::optional<uint64_t> time_of(const std::optional<std::string>& text, std::string_view option) {
  if (!text) return std::nullopt;
  const std::optional<uint64_t> time = parse_duration(*text);
  if (!time)
    throw UsageError(
        fmt::format("{} is \"{}\". Give a time from 1ms to 366d, such as 90, 90s or 1m30s", option, *text));
  return time;
}

std::string shell_line(const bisect::LaunchLine& line) {
  constexpr std::string_view kPlain = "=^";
  std::vector<std::string> words;
  for (const auto& [name, value] : line.environment) {
    if (value) continue;
    if (words.empty()) words.emplace_back("env");
    words.push_back("-u " + shell_word(name));
  }
  for (const auto& [name, value] : line.environment)
    if (value) words.push_back(shell_word(name) + "=" + shell_word(*value, kPlain));
  for (const std::string& word : line.command)
    words.push_back(word.empty() ? "''" : shell_word(word, kPlain));
  return fmt::to_string(fmt::join(words, " "));
}

void complete(job::Bisection& result, const Trials& trials) {
  const auto untested =
      std::ranges::count_if(result.trials, [](const job::Trial& one) { return !one.obstacle.empty(); });
  if (untested != 0)
    result.notes.push_back(
        fmt::format("{} could not be tested, because the ranks did not get the setting. If a script "
                    "overrides it, take it out of "
                    "the script, or give bisect the launch line itself.",
                    counted(static_cast<uint64_t>(untested), "change")));
  job::Cure& cure = result.cure;
  if (cure.settings.empty()) return;
  const bisect::LaunchLine line = trials.line_for(cure.settings);
  cure.line = shell_line(line);
  if (const std::string observed = trials.observed_cost(cure.settings); !observed.empty())
    cure.cost += " " + observed;
  if (!line.overrides.empty())
    result.notes.push_back(
        fmt::format("Your launch line overrides this setting with `{}`, so the cure's line leaves that out.",
                    fmt::join(line.overrides, "` and `")));
}

void add_to_recording(const job::Bisection& result, const std::filesystem::path& recording) {
  std::optional<job::Manifest> manifest = job::read_manifest(recording);
  if (manifest) manifest->bisection = result;
  if (!manifest || !job::update_manifest(recording, *manifest))
    say(fmt::format("cannot add the result to {}: {}", recording.string(), std::strerror(errno)));
}

void discard(const Workspace& workspace) {
  unlink((workspace.recording() / tape::kJobOutputName).c_str());
  workspace.discard();
}

}  // namespace

int bisect_job(const BisectOptions& options, const std::vector<std::string>& command) {
  if (command.empty())
    throw UsageError("bisect needs a command, as in `ranktape bisect -- mpirun -n 4 ./app`");
  const bisect::SearchLimits limits = limits_of(options);
  const std::optional<uint64_t> budget = time_of(options.budget, "--budget");
  time_of(options.hang_after, "--hang-after");
  separate_from_outer_run();
  ignore_site_defaults();
  // Each run is one run, and its failure is expected.
  for (const auto text : {&OptionTexts::repeat, &OptionTexts::on_finding}) unsetenv(variable_of(text));
  const RunOptions run_options =
      parse_options({.directory = options.directory, .hang_after = options.hang_after});
  JobRunner runner(run_options.policy.hang_after_ns, budget);
  const Workspace workspace(run_options, command, "");
  Trials trials(command, workspace, runner);

  say("the job runs unchanged first, to reproduce its failure. Ctrl-C shows what is known so far");
  job::Bisection result;
  try {
    result =
        bisect::search({[&](const job::Settings& settings) { return trials.run(settings); }, say}, limits);
  } catch (const NotStarted& refusal) {
    if (!trials.has_failed()) discard(workspace);
    return refusal.status;
  }
  complete(result, trials);
  const bool is_kept =
      (trials.has_failed() || !run_options.directory.empty()) && job::holds_recording(workspace.recording());
  if (is_kept) {
    add_to_recording(result, workspace.recording());
  } else {
    discard(workspace);
  }

  const int text_stream = options.json ? STDERR_FILENO : STDOUT_FILENO;
  std::string text = report::bisection_text(result, style_for(text_stream));
  if (is_kept)
    text += fmt::format("Recording: {}   (ranktape report --markdown | bundle)\n",
                        report::printable(shell_word(workspace.name())));
  if (options.json) {
    write_error(text);
    report::Json json = {{"schema", report::kJsonSchema}};
    json.update(report::bisection_json(result));
    json["recording"] = is_kept ? report::Json(workspace.name()) : report::Json();
    text = report::dump(json, 1) + "\n";
  }
  write_output(text);
  return runner.interrupt() != 0 ? 128 + runner.interrupt() : 0;
}

}  // namespace ranktape::cli
