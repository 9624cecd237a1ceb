#include <sys/prctl.h>
#include <sys/wait.h>

#include <cstring>

#include "base/error.h"
#include "base/quantities.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/run/nesting.h"
#include "cli/run/site_file.h"
#include "cli/run/supervisor.h"
#include "probe/startup/launcher_rank.h"
#include "report/injections.h"
#include "tape/format/variables.h"
#include "tape/io/disk_reserve.h"
#include "watch/requests.h"

namespace ranktape::cli {
namespace {

constexpr int kFoundDefect = 123;
constexpr int kEndedHang = 124;
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;

class Runner {
 public:
  Runner(RunOptions options, const std::vector<std::string>& command, const std::string& title)
      : options_(std::move(options)),
        signals_(options_.stack_signal),
        workspace_(options_, command, title),
        launch_{.command = command},
        printer_(workspace_.name(), options_.on_finding, current_environment()) {
    signals_.restore_in(launch_);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
  }

  int run() {
    for (uint64_t round = 1;; round++) {
      watch::Monitor monitor = start_monitor(round);
      tape::reserve_space(workspace_.recording());
      launch_.environment = workspace_.job_environment(monitor.manifest(), options_.policy.is_strict);
      const pid_t command = spawn(launch_);
      if (command < 0) return refuse(errno);
      const int ended =
          Supervisor(workspace_, signals_, monitor, printer_, options_.stack_signal).supervise(command);
      had_inner_run_ = had_inner_run(workspace_.recording());
      watch::remove_requests(workspace_.recording());
      const int signal = WIFSIGNALED(ended) ? WTERMSIG(ended) : 0;
      const int status = monitor.manifest().ended_hang ? kEndedHang
                         : signal != 0                 ? 128 + signal
                                                       : WEXITSTATUS(ended);
      try {
        if (conclude(monitor, status, signal, round))
          return status == 0 && has_defect_ ? kFoundDefect : status;
      } catch (const std::exception& error) {
        say(workspace_.has_kept_files()
                ? fmt::format("the recording cannot be read, but this host's part is in {}: {}",
                              shell_word(workspace_.kept_directory().native()), error.what())
                : error.what());
        return status;
      }
      workspace_.clear();
    }
  }

  RunResult result;

 private:
  watch::Monitor start_monitor(uint64_t round) const {
    try {
      return {workspace_.recording(),
              {.command = launch_.command,
               .tapes = workspace_.local_tapes(),
               .library = workspace_.library(),
               .rules = options_.rules,
               .seed = options_.seed + round - 1,
               .ignored = options_.ignored,
               .own = options_.own},
              options_.policy};
    } catch (const UserError&) {
      workspace_.discard();
      throw;
    }
  }

  int refuse(int reason) const {
    workspace_.discard();
    say(fmt::format(
        "cannot run {}: {}. {}", launch_.command[0], std::strerror(reason),
        reason == ENOENT ? "Check its name, and PATH." : "Check that it is a program that you may execute."));
    return reason == ENOENT ? kNotFound : kNotExecutable;
  }

  // Says whether this was the last run.
  bool conclude(watch::Monitor& monitor, int status, int signal, uint64_t round) {
    const watch::Alert alert = monitor.conclude(status, signal);
    printer_.announce(STDERR_FILENO, alert, monitor.symbols());
    const report::WordedDiagnosis& diagnosis = alert.diagnosis;
    const bool has_error = !diagnosis.findings.empty() && diagnosis.findings[0].is_error();
    const bool was_interrupted = monitor.manifest().interrupt != 0;
    result.was_interrupted = was_interrupted;
    if (has_error) result.first_kind = diagnosis.findings[0].kind;
    has_defect_ =
        options_.policy.is_strict && std::ranges::any_of(diagnosis.findings, [](const job::Finding& one) {
          return !one.withdrawn && one.blame == job::Blame::program && !one.is_slowness;
        });
    const bool has_failed = has_error || has_defect_ || (status != 0 && !was_interrupted);
    if (!has_failed && !was_interrupted && round < options_.repeat) return false;

    const bool has_finding = !diagnosis.findings.empty() || !monitor.manifest().withdrawn.empty();
    // Ranks are missing, so the recording is kept for `ranktape collect` to complete.
    const bool has_gaps =
        std::any_of(alert.job.worlds.begin(), alert.job.worlds.end(),
                    [](const job::World& world) {
                      return !world.missing().empty() ||
                             std::any_of(world.ranks.begin(), world.ranks.end(),
                                         [](const job::Rank& rank) { return rank.is_lost; });
                    }) ||
        (alert.job.worlds.empty() && tape::is_launcher_name(launch_.command[0]) && status != 0);
    const bool is_kept = has_finding || has_gaps || options_.keeps_all.value_or(false) ||
                         !options_.directory.empty() ||
                         (has_failed && (options_.repeat != 0 || workspace_.has_kept_files()));
    std::string rate;
    if (options_.repeat != 0)
      rate = fmt::format("{} of {} failed ({:.3g}%)", has_failed ? 1 : 0, counted(round, "run"),
                         has_failed ? 100.0 / static_cast<double>(round) : 0.0);
    if (options_.repeat != 0 && has_failed && !options_.rules.empty())
      rate += fmt::format(", with --seed {}", monitor.manifest().seed);
    if (diagnosis.outcome == job::Outcome::interrupted) {
      FindingPrinter::show_stacks(STDERR_FILENO, report::outcome_text(alert.job, diagnosis), alert.job,
                                  report::all_notes(alert.job, diagnosis, monitor.symbols()));
      write_error(is_kept ? printer_.recording_line()
                          : "With no finding, the recording is not kept. -o or --keep all would keep it.\n");
    }
    if (has_error || !alert.found.empty() || diagnosis.outcome == job::Outcome::interrupted) {
      if (!rate.empty()) say(rate);
    } else if (is_kept || !rate.empty() || diagnosis.outcome != job::Outcome::healthy ||
               !alert.job.notes.empty() || !options_.rules.empty()) {
      say(last_line(alert, rate, is_kept));
    }
    if (!is_kept) workspace_.discard();
    return true;
  }

  std::string last_line(const watch::Alert& alert, const std::string& rate, bool is_kept) const {
    const bool is_recorded_elsewhere = had_inner_run_ && alert.job.worlds.empty();
    std::string line =
        (is_recorded_elsewhere ? "the command has a `ranktape run` of its own, which recorded the job"
                               : report::outcome_text(alert.job, alert.diagnosis)) +
        (rate.empty() ? "." : "; " + rate + ".");
    if (is_recorded_elsewhere) return line;
    if (probe::own_launcher_rank().size > 1 && alert.diagnosis.outcome == job::Outcome::unknown)
      line += " `ranktape run` was itself started as a rank. Put it in front of the launcher.";
    for (const std::string& note : alert.job.notes) line += " " + note;
    for (const std::string& note : alert.diagnosis.notes) line += " " + note;
    for (const std::string& note : report::injection_notes(alert.job)) line += " " + note;
    return line + (is_kept ? " Recording: " + shell_word(workspace_.name()) : "");
  }

  RunOptions options_;
  Signals signals_;
  Workspace workspace_;
  Launch launch_;
  FindingPrinter printer_;
  bool had_inner_run_ = false;
  bool has_defect_ = false;  // for which --strict fails the job
};

}  // namespace

RunResult run_job(const OptionTexts& texts, const std::vector<std::string>& command,
                  const std::string& title) {
  if (command.empty()) throw UserError("run needs a command, as in `ranktape run -- mpirun -n 4 ./app`");
  separate_from_outer_run();
  const SiteDefaults site = read_site_defaults();
  std::ranges::for_each(site.complaints, say);
  Runner runner(parse_options(texts, site.texts), command, title);
  const int status = runner.run();
  runner.result.status = status;
  return runner.result;
}

}  // namespace ranktape::cli
