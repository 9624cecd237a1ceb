#include <fmt/format.h>
#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/missing_dash.h"
#include "cli/output.h"
#include "cli/own_paths.h"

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

// A list with commas, which a second use of the option adds to.
void add_filter(CLI::App& app, const std::string& flags, std::optional<std::string>& list,
                const std::string& help) {
  app.add_option_function<std::vector<std::string>>(
         flags, [&list](const std::vector<std::string>& all) { list = fmt::to_string(fmt::join(all, ",")); },
         help)
      ->type_name("LIST")
      ->allow_extra_args(false);
}

void add_list(CLI::App& app, const std::string& flags, std::vector<std::string>& list,
              const std::string& help, const std::string& value) {
  app.add_option(flags, list, help)->type_name(value)->allow_extra_args(false);
}

void add_search(CLI::App& app, InputOptions& input) {
  add_list(app, "--debug-dir", input.debug_directories, "Look here for binaries and debug files", "DIR");
  add_list(app, "--exe", input.executables, "The program or a library, if it has moved", "FILE");
  app.add_option("--sysroot", input.sysroot, "A copy of the job's file system")->type_name("DIR");
  add_list(app, "--own", input.own, fmt::format("{} [{}]", kOwnHelp, kOwnVariable), "PATH");
}

CLI::App& add_reader(CLI::App& app, const char* name, const char* help, InputOptions& input,
                     bool needs_path = true) {
  CLI::App& reader = *app.add_subcommand(name, help);
  reader
      .add_option("PATH", input.paths,
                  needs_path ? "A recording or a bundle, or cores"
                             : "A recording or a bundle, or cores (your running job)")
      ->required(needs_path);
  add_search(reader, input);
  return reader;
}

CLI::App& add_run(CLI::App& app, OptionTexts& texts) {
  CLI::App& run =
      *app.add_subcommand("run", "Record a job: ranktape run [OPTIONS] -- mpirun ...")->prefix_command();
  for (const OptionInfo& option : kRunOptions) {
    const std::string help = fmt::format("{} [{}]", option.help, option.variable);
    if (option.value == nullptr) {
      run.add_flag_callback(
          option.flags, [&texts, &option] { texts.*option.text = "1"; }, help);
      continue;
    }
    if (option.separator == nullptr) {
      add_text_option(run, option.flags, texts.*option.text, help, option.value);
      continue;
    }
    run.add_option_function<std::vector<std::string>>(
           option.flags,
           [&texts, &option](const std::vector<std::string>& all) {
             texts.*option.text = fmt::to_string(fmt::join(all, option.separator));
           },
           help)
        ->type_name(option.value)
        ->allow_extra_args(false);
  }
  return run;
}

CLI::App& add_bisect(CLI::App& app, BisectOptions& options) {
  CLI::App& bisect =
      *app.add_subcommand("bisect",
                          "Find the setting that cures a job: ranktape bisect [OPTIONS] -- mpirun ...")
           ->prefix_command();
  add_text_option(bisect, "-o,--output", options.directory, "Record the failure into DIR", "DIR");
  bisect.add_flag("--json", options.json, "Write JSON");
  add_text_option(bisect, "--runs", options.runs, "Run the job at most N times in all (300)", "N");
  add_text_option(bisect, "--budget", options.budget, "Stop after this time in all", "TIME");
  add_text_option(bisect, "--hang-after", options.hang_after, "End a run that waits this long (60s)", "TIME");
  bisect.add_flag("--anyway", options.anyway, "Search even if the fault is proven to be the program's");
  return bisect;
}

CLI::App& add_report(CLI::App& app, ReportOptions& options) {
  CLI::App& report =
      add_reader(app, "report", "Diagnose a recording, live or saved, a bundle, or cores", options.input);
  CLI::Option* json = report.add_flag("--json", options.json, "Write JSON");
  report.add_flag("--markdown", options.markdown, "Write a summary to paste into a bug report")
      ->excludes(json);
  report.add_flag("--internals", options.internals, "Show the frames inside libraries");
  report.add_flag("--all-ranks", options.all_ranks, "List every rank in the JSON, also past 1,024");
  return report;
}

CLI::App& add_diff(CLI::App& app, DiffOptions& options) {
  CLI::App& diff = *app.add_subcommand("diff", "Show what differs between two runs: ranktape diff GOOD BAD");
  diff.add_option("PATH", options.input.paths, "Two recordings or bundles")->required()->expected(2);
  diff.add_flag("--json", options.json, "Write JSON");
  add_search(diff, options.input);
  return diff;
}

CLI::App& add_timeline(CLI::App& app, TimelineOptions& options) {
  CLI::App& timeline = add_reader(app, "timeline", "List a job's events in time order", options.input);
  timeline.add_option("--format", options.format, "The form of the output (text)")
      ->type_name("text|jsonl|perfetto");
  add_filter(timeline, "--rank", options.ranks, "Only these ranks, such as 0,4-7");
  add_filter(timeline, "--layer", options.layers, "Only these layers, such as mpi,ucp");
  add_filter(timeline, "--event", options.events, "Only these events, such as flush,mkey.release");
  add_text_option(timeline, "--from", options.from, "Only from this time after the job's start", "TIME");
  add_text_option(timeline, "--to", options.to, "Only up to this time", "TIME");
  add_text_option(timeline, "--last", options.last,
                  "Each rank's last N calls before the failure, with the events below them", "N");
  return timeline;
}

CLI::App& add_listing(CLI::App& app, ListOptions& options) {
  CLI::App& list = *app.add_subcommand("list", "Show one line for each recording below a directory");
  list.add_option("DIR", options.directories, "Where to look, at any depth")->required();
  list.add_flag("--json", options.json, "Write JSON");
  list.add_flag("--count", options.counts, "Only count the jobs, by kind and by their culprits' hosts");
  add_filter(list, "--id", options.ids, "Only these jobs of the batch system");
  add_filter(list, "--user", options.users, "Only the jobs of these users");
  add_filter(list, "--program", options.programs, "Only these programs");
  add_filter(list, "--outcome", options.outcomes, "Only these outcomes, such as hang,crash");
  add_filter(list, "--kind", options.kinds, "Only these kinds of first finding, such as deadlock");
  add_filter(list, "--host", options.hosts, "Only jobs with a culprit on these hosts, such as 'gpu*'");
  add_text_option(list, "--since", options.since, "Only jobs that began since then, such as 7d or 2026-12-25",
                  "TIME|DATE");
  return list;
}

CLI::App& add_prune(CLI::App& app, PruneOptions& options) {
  CLI::App& prune = *app.add_subcommand("prune", "Remove old recordings below a directory");
  prune.add_option("DIR", options.directories, "Where to look, at any depth")->required();
  add_text_option(prune, "--older-than", options.older_than, "Remove those older than this, such as 30d",
                  "TIME");
  add_text_option(prune, "--max-size", options.max_size, "Remove the oldest until the rest fit, such as 20G",
                  "SIZE");
  prune.add_flag("--healthy", options.healthy, "Remove those that have no finding");
  prune.add_flag("-n,--dry-run", options.is_dry_run, "Only show what would be removed");
  return prune;
}

CLI::App& add_attach(CLI::App& app, AttachOptions& options) {
  CLI::App& attach = *app.add_subcommand("attach", "Show the merged stacks of a job that was not recorded");
  attach.add_option("PID", options.pid, "Its launcher, or one of its ranks")->required();
  attach.add_flag("--json", options.json, "Write JSON");
  attach.add_flag("--internals", options.internals, "Show the frames inside libraries");
  attach.add_option("--samples", options.samples, "How often to look (3)")->type_name("N");
  attach.add_option("--interval", options.interval, "The time between two looks (200ms)")->type_name("TIME");
  add_search(attach, options.search);
  return attach;
}

CLI::App& add_bundle(CLI::App& app, BundleOptions& options) {
  CLI::App& bundle = add_reader(app, "bundle", "Write one portable file for a bug report", options.input);
  add_text_option(bundle, "-o,--output", options.output, "The file to write", "FILE");
  bundle.add_flag("--list", options.lists, "Only show what would go in");
  return bundle;
}

CLI::App& add_check(CLI::App& app, CheckOptions& options) {
  CLI::App& check = *app.add_subcommand("check", "Test the fabric without MPI: mpirun -n 64 ranktape check");
  check.add_option("--dir", options.directory, "Where the ranks meet; all hosts have to share it (.)")
      ->type_name("DIR");
  check.add_flag("--json", options.json, "Write JSON");
  add_text_option(check, "--transport", options.transport,
                  "With verbs, also within a host (auto; verbs with --device)", "auto|verbs");
  check.add_option("--device", options.device, "The verbs port (the first that is active)")
      ->type_name("NAME[:PORT]");
  add_text_option(check, "--gid-index", options.gid_index, "The GID on Ethernet (one of RoCE v2)", "N");
  check.add_option("--timeout", options.timeout, "How long to wait for a rank (30s)")->type_name("TIME");
  return check;
}

// `words` begin with the subcommand. The words of the job that `run` starts are not looked at.
void refuse_missing_dashes(const CLI::App& app, const std::vector<std::string>& words) {
  const std::vector<const CLI::App*> named =
      app.get_subcommands([&](const CLI::App* one) { return !words.empty() && one->get_name() == words[0]; });
  if (named.empty()) return;
  const CLI::App& subcommand = *named[0];
  std::vector<std::string> long_names;
  for (const CLI::Option* option : subcommand.get_options())
    long_names.insert(long_names.end(), option->get_lnames().begin(), option->get_lnames().end());
  // `-help` has always shown the help.
  std::erase(long_names, "help");
  for (size_t i = 1; i < words.size() && words[i] != "--"; i++) {
    if (!words[i].starts_with('-')) {
      if (subcommand.get_prefix_command()) return;
    } else if (const CLI::Option* option = subcommand.get_option_no_throw(words[i]); option != nullptr) {
      if (option->get_items_expected_min() > 0) i++;
    } else if (const std::optional<std::string> meant = option_meant_by(words[i], long_names)) {
      throw UsageError(
          fmt::format("{} has no option {}. Write {}, with two dashes", words[0], words[i], *meant));
    }
  }
}

// `dashed` is the part of the command line from "--" on, which the parser has not seen.
std::vector<std::string> job_command(const CLI::App& subcommand, const std::vector<std::string>& dashed) {
  std::vector<std::string> loose = subcommand.remaining();
  if (!loose.empty() && loose[0].starts_with('-'))
    throw UsageError(
        fmt::format("{0} has no option {1}. See `ranktape {0} --help`", subcommand.get_name(), loose[0]));
  loose.insert(loose.end(), dashed.begin() + (loose.empty() && !dashed.empty() ? 1 : 0), dashed.end());
  return loose;
}

// They never pass through the parser. The first is `--`.
std::vector<std::string> take_job_words(std::vector<std::string>& words) {
  const auto dashes = std::find(words.begin(), words.end(), "--");
  std::vector<std::string> command(dashes, words.end());
  words.erase(dashes, words.end());
  return command;
}

// The library lists unexpected words backwards.
std::string mistake_text(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> extras = app.remaining(true);
  if (error.get_exit_code() != static_cast<int>(CLI::ExitCodes::ExtrasError) || extras.empty())
    return error.what();
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  if (chosen.empty() && !extras[0].starts_with('-'))
    return fmt::format("there is no command \"{}\". To record a job, write `ranktape run -- mpirun ...`",
                       extras[0]);
  return fmt::format(
      "this was not expected: {}{}", fmt::join(extras, " "),
      !chosen.empty() && chosen[0]->get_name() == "collect" ? ". Put -- before the launcher" : "");
}

// Gives the exit status if there is nothing to do but print help or an error.
std::optional<int> parse(CLI::App& app, std::vector<std::string> words, int status_of_error) {
  refuse_missing_dashes(app, words);
  std::reverse(words.begin(), words.end());
  try {
    app.parse(words);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    say(fmt::format("{}. See `ranktape {}--help`.", mistake_text(app, error),
                    chosen.empty() ? "" : chosen[0]->get_name() + " "));
    return status_of_error;
  }
}

// Every job waits for this, so the options of the other commands are not set up.
int dispatch_run(std::vector<std::string> words) {
  CLI::App app("", "ranktape");
  OptionTexts texts;
  const CLI::App& run_app = add_run(app, texts);
  const std::vector<std::string> command = take_job_words(words);
  if (const std::optional<int> status = parse(app, words, kOwnFailure)) return *status;
  return run_job(texts, job_command(run_app, command)).status;
}

int dispatch(std::vector<std::string> words) {
  if (words.size() == 3 && words[0] == "watch") return watch(words[1], words[2]);
  if (words.size() >= 3 && words[0] == "collect-host")
    return collect_host(words[1], words[2], {words.begin() + 3, words.end()});
  if (words.size() == 2 && words[0] == "demo-ranks") return demo_ranks(words[1]);
  if (words.size() == 1 && words[0] == "slurm-prolog") return slurm_prolog();
  if (words.size() == 1 && words[0] == "slurm-epilog") return slurm_epilog();

  CLI::App app("A flight recorder for MPI jobs, which says why a job crashed or hung.", "ranktape");
  app.set_version_flag("--version", "ranktape " RANKTAPE_VERSION);
  app.require_subcommand(0, 1);
  OptionTexts texts;
  BisectOptions bisect_options;
  ReportOptions report_options;
  DiffOptions diff_options;
  TimelineOptions timeline_options;
  InputOptions top_options;
  ListOptions list_options;
  PruneOptions prune_options;
  AttachOptions attach_options;
  BundleOptions bundle_options;
  std::string collected;
  CheckOptions check_options;
  DemoOptions demo_options;
  add_run(app, texts);
  const CLI::App& report_app = add_report(app, report_options);
  const CLI::App& diff_app = add_diff(app, diff_options);
  const CLI::App& timeline_app = add_timeline(app, timeline_options);
  const CLI::App& top_app = add_reader(app, "top", "Watch a job's ranks, live or saved", top_options, false);
  const CLI::App& attach_app = add_attach(app, attach_options);
  const CLI::App& bundle_app = add_bundle(app, bundle_options);
  const CLI::App& bisect_app = add_bisect(app, bisect_options);
  const CLI::App& list_app = add_listing(app, list_options);
  const CLI::App& prune_app = add_prune(app, prune_options);
  CLI::App& collect_app = *app.add_subcommand(
      "collect", "Fetch tapes that were left on hosts: ranktape collect DIR -- mpirun ...");
  collect_app.add_option("DIR", collected, "The recording")->required();
  const CLI::App& check_app = add_check(app, check_options);
  CLI::App& demo_app = *app.add_subcommand("demo", "Show a real failure and its diagnosis, without MPI");
  add_text_option(demo_app, "NAME", demo_options.name, "vanished-segment, stale-mkey or stalled-flush (all)",
                  "");
  add_text_option(demo_app, "-o,--output", demo_options.directory, "Record into DIR", "DIR");

  std::vector<std::string> command;
  if (!words.empty() && (words[0] == "collect" || words[0] == "bisect")) command = take_job_words(words);
  if (const std::optional<int> status = parse(app, words, kBadUsage)) return *status;
  if (bisect_app) return bisect_job(bisect_options, job_command(bisect_app, command));
  // A reader ends quietly when its pipe is closed, also under a parent that ignores the signal.
  std::signal(SIGPIPE, SIG_DFL);
  if (attach_app) return attach(attach_options);
  if (bundle_app) return bundle(bundle_options);
  if (collect_app) return collect(collected, {command.begin() + (command.empty() ? 0 : 1), command.end()});
  if (check_app) return check(check_options);
  if (demo_app) return demo(demo_options);
  if (list_app) return list(list_options);
  if (prune_app) return prune(prune_options);
  if (top_app) return top(top_options);
  if (report_app) return report(report_options);
  if (diff_app) return diff(diff_options);
  if (timeline_app) return timeline(timeline_options);
  write_error(app.help());
  return kBadUsage;
}

}  // namespace
}  // namespace ranktape::cli

int main(int count, char** arguments) {
  using namespace ranktape;
  std::vector<std::string> words(arguments + std::min(count, 1), arguments + count);
  if (!words.empty()) words[0] = cli::lower_case(words[0]);
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const bool is_run = !words.empty() && words[0] == "run";
  try {
    return (is_run ? cli::dispatch_run : cli::dispatch)(std::move(words));
  } catch (const UsageError& error) {
    cli::say(std::string(error.what()) + ".");
    return is_run ? cli::kOwnFailure : cli::kBadUsage;
  } catch (const UserError& error) {
    cli::say(std::string(error.what()) + ".");
  } catch (const std::exception& error) {
    cli::say(std::string("internal error: ") + error.what());
  }
  return is_run ? cli::kOwnFailure : cli::kFailure;
}
