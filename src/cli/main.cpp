#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>

#include "cli/commands.h"
#include "cli/output.h"
#include "tape/error.h"

namespace ranktape::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

void add_text_option(CLI::App& app, const std::string& flags, std::optional<std::string>& text,
                     const std::string& help, const std::string& value) {
  app.add_option_function<std::string>(
         flags, [&text](const std::string& given) { text = given; }, help)
      ->type_name(value)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

void add_paths(CLI::App& app, const std::string& flags, std::vector<std::string>& paths,
               const std::string& help) {
  app.add_option(flags, paths, help)->type_name("DIR")->allow_extra_args(false);
}

int dispatch(std::vector<std::string> words) {
  CLI::App app("A flight recorder for MPI jobs, which says why a job crashed or hung.", "ranktape");
  app.set_version_flag("--version", "ranktape " RANKTAPE_VERSION);
  app.require_subcommand(0, 1);

  OptionTexts texts;
  CLI::App& run_app =
      *app.add_subcommand("run", "Record a job: ranktape run [OPTIONS] -- mpirun ...")->prefix_command();
  for (const OptionInfo& option : kRunOptions)
    add_text_option(run_app, option.flags, texts.*option.text,
                    fmt::format("{} [{}]", option.help, option.variable), option.value);

  ReportOptions report_options;
  CLI::App& report_app = *app.add_subcommand("report", "Diagnose a recording, live or saved");
  report_app.add_option("PATH", report_options.paths, "The recording")->required();
  report_app.add_flag("--json", report_options.json, "Write JSON");
  report_app.add_flag("--internals", report_options.internals, "Show the frames inside libraries");
  report_app.add_flag("--all-ranks", report_options.all_ranks,
                      "List every rank in the JSON, also past 1,024");
  add_paths(report_app, "--debug-dir", report_options.debug_directories,
            "Look here for binaries and debug files");

  TimelineOptions timeline_options;
  CLI::App& timeline_app = *app.add_subcommand("timeline", "List a recording's events in time order");
  timeline_app.add_option("PATH", timeline_options.path, "The recording")->required();
  timeline_app.add_option("--format", timeline_options.format, "The form of the output (text)")
      ->type_name("text|jsonl|perfetto");
  add_text_option(timeline_app, "--rank", timeline_options.ranks, "Only these ranks, such as 0,4-7", "LIST");
  add_text_option(timeline_app, "--layer", timeline_options.layers, "Only these layers, such as mpi,ucp",
                  "LIST");
  add_text_option(timeline_app, "--event", timeline_options.events,
                  "Only these events, such as flush,mkey.release", "LIST");
  add_text_option(timeline_app, "--from", timeline_options.from, "Only from this time after the job's start",
                  "TIME");
  add_text_option(timeline_app, "--to", timeline_options.to, "Only up to this time", "TIME");
  add_text_option(timeline_app, "--last", timeline_options.last,
                  "Each rank's last N calls before the failure, with the events below them", "N");
  add_paths(timeline_app, "--debug-dir", timeline_options.debug_directories,
            "Look here for binaries and debug files");

  TopOptions top_options;
  CLI::App& top_app = *app.add_subcommand("top", "Watch a job's ranks, live or saved");
  add_text_option(top_app, "PATH", top_options.path, "The recording (your running job)", "");
  add_paths(top_app, "--debug-dir", top_options.debug_directories, "Look here for binaries and debug files");

  if (words.size() == 3 && words[0] == "watch") return watch(words[1], words[2]);
  // The job's own words never pass through the parser.
  std::vector<std::string> command;
  const bool is_run = !words.empty() && words[0] == "run";
  if (const auto dashes = std::find(words.begin(), words.end(), "--"); is_run && dashes != words.end()) {
    command.assign(dashes, words.end());
    words.erase(dashes, words.end());
  }
  std::reverse(words.begin(), words.end());
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    say(fmt::format("{}. See `ranktape --help`.", error.what()));
    return is_run ? kOwnFailure : kBadUsage;
  }
  // A reader ends quietly when its pipe is closed, also under a parent that ignores the signal.
  if (!is_run) std::signal(SIGPIPE, SIG_DFL);
  if (top_app) return top(top_options);
  if (report_app) return report(report_options);
  if (timeline_app) return timeline(timeline_options);
  if (!run_app) {
    write_error(app.help());
    return kBadUsage;
  }
  std::vector<std::string> loose = run_app.remaining();
  if (!loose.empty() && loose[0].starts_with('-'))
    throw UserError(fmt::format("run has no option {}. See `ranktape run --help`", loose[0]));
  loose.insert(loose.end(), command.begin() + (loose.empty() && !command.empty() ? 1 : 0), command.end());
  return run(texts, loose);
}

}  // namespace
}  // namespace ranktape::cli

int main(int count, char** arguments) {
  using namespace ranktape;
  const bool is_run = count > 1 && std::string_view(arguments[1]) == "run";
  try {
    return cli::dispatch({arguments + std::min(count, 1), arguments + count});
  } catch (const UserError& error) {
    cli::say(std::string(error.what()) + ".");
  } catch (const std::exception& error) {
    cli::say(std::string("internal error: ") + error.what());
  }
  return is_run ? cli::kOwnFailure : cli::kFailure;
}
