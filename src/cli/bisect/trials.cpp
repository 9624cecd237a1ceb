#include "cli/bisect/trials.h"

#include <fmt/format.h>

#include <fstream>

#include "base/quantities.h"
#include "cli/output.h"
#include "job/load/manifest_file.h"
#include "job/model/places.h"
#include "report/bisection.h"
#include "report/printable.h"
#include "tape/format/clock.h"
#include "tape/format/launcher.h"
#include "tape/format/variables.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::streamoff kShownOutputBytes = 1500;

// Removes a run's folder, however the run ends.
struct Scratch {
  fs::path path;
  ~Scratch() {
    if (std::error_code error; !path.empty()) fs::remove_all(path, error);
  }
};

bisect::Variables parameters_in(const fs::path& file) {
  return bisect::parse_parameter_file(tape::read_file(file).value_or(""));
}

// A recording does not hold these files, but the job has only just read them.
void add_parameter_files(bisect::Evidence& evidence) {
  if (evidence.open_mpi_library.empty()) return;
  if (const char* home = getenv("HOME"))
    evidence.user_file = parameters_in(fs::path(home) / ".openmpi/mca-params.conf");
  std::error_code error;
  fs::path prefix = fs::weakly_canonical(evidence.open_mpi_library, error);
  while (prefix.has_relative_path() && prefix.filename() != "lib" && prefix.filename() != "lib64")
    prefix = prefix.parent_path();
  prefix = prefix.parent_path();
  evidence.site_file = parameters_in((prefix == "/usr" || prefix == "/" ? "/etc/openmpi" : prefix / "etc") /
                                     "openmpi-mca-params.conf");
}

void show_end_of_output(const fs::path& recording) {
  std::ifstream file(recording / tape::kJobOutputName, std::ios::ate);
  file.seekg(std::max<std::streamoff>(file.tellg() - kShownOutputBytes, 0));
  for (std::string line; std::getline(file, line);)
    write_error(fmt::format("  | {}\n", report::printable(line)));
}

// "hang (stall) in MPI_Recv at relay.c:17"
std::string failure_text(const job::Job& job, const job::Finding& finding, int status) {
  if (finding.kind.empty()) return fmt::format("status {}", status);
  std::string text = fmt::format("{} ({})", name(finding.outcome), finding.kind);
  if (finding.where.empty() || static_cast<size_t>(finding.world) >= job.worlds.size()) return text;
  job::Place place = finding.where[0];
  if (const job::Rank* rank = job.worlds[static_cast<size_t>(finding.world)].find(place.rank)) {
    const std::string_view call =
        rank->end.is_own_doing() ? tape::info(rank->end.call).name : rank->current_call();
    if (!call.empty()) text += fmt::format(" in {}", call);
    // The program's line says more than one inside a library.
    if (!call.empty() && rank->end.is_own_doing())
      place = job::place_of_site(job, *rank, rank->end.site).value_or(place);
  }
  return place.file.empty() ? text : fmt::format("{} at {}:{}", text, file_name(place.file), place.line);
}

}  // namespace

Trials::Trials(std::vector<std::string> command, const Workspace& workspace, JobRunner& runner)
    : command_(std::move(command)), workspace_(workspace), runner_(runner) {
  for (const std::string& entry : current_environment())
    if (const size_t equals = entry.find('='); equals != std::string::npos)
      environment_.emplace(entry.substr(0, equals), entry.substr(equals + 1));
}

bisect::LaunchLine Trials::line_for(const job::Settings& settings) const {
  return first_ ? bisect::launch_line(command_, environment_, *first_, settings)
                : bisect::LaunchLine{settings, command_};
}

bisect::Run Trials::judge(const job::Job& job, const job::Finding& finding, int status,
                          const job::Settings& settings) {
  bisect::Run run{.obstacle = bisect::why_not_applied(job, settings),
                  .evidence = bisect::evidence_of(job, finding)};
  // A script may hide the status of its job.
  if (status == 0 && finding.kind.empty()) {
    if (!settings.empty() && job.worlds.empty() && first_ && first_->ranks != 0)
      run.obstacle = "no rank was recorded";
    ucx_used_[settings] = run.evidence.ucx_used;
    return run;
  }
  run.end = bisect::Run::End::failed;
  run.how = failure_text(job, finding, status);
  add_parameter_files(run.evidence);
  if (job.worlds.empty()) {
    run.evidence.settings = bisect::settings_on(command_);
    run.evidence.settings.insert(environment_.begin(), environment_.end());
    std::erase_if(run.evidence.settings, [](const auto& one) { return !tape::is_allow_listed(one.first); });
  }
  return run;
}

void Trials::show_first_failure(const job::Job& job, const job::Finding& finding) const {
  if (finding.kind.empty()) return show_end_of_output(workspace_.recording());
  write_error(report::headline_text(job, finding, style_for(STDERR_FILENO)));
  if (finding.outcome == job::Outcome::hang && !finding.proven &&
      job.manifest.hang_after_ns >= job::kDefaultHangAfter)
    say(fmt::format(
        "each run that hangs takes {}. If no healthy wait is nearly that long, give a shorter --hang-after",
        duration_text(job.manifest.hang_after_ns)));
}

bisect::Run Trials::run(const job::Settings& settings) {
  const auto stopped = [&] {
    return bisect::Run{bisect::Run::End::stopped,
                       runner_.interrupt() != 0 ? "it was interrupted by " + signal_name(runner_.interrupt())
                                                : "the --budget was spent"};
  };
  if (runner_.must_stop()) return stopped();
  const Scratch scratch{first_ ? workspace_.recording() / fmt::format("bisect-{}", workspace_.job_id()) : ""};
  const fs::path recording = first_ ? scratch.path : workspace_.recording();
  if (!first_) workspace_.discard();

  bisect::LaunchLine line = line_for(settings);
  // As with --repeat, the chances of a fault rule fall differently in each run.
  if (environment_.contains(tape::kInjectVariable))
    line.environment[tape::kSeedVariable] =
        std::to_string(std::strtoull(environment_[tape::kSeedVariable].c_str(), nullptr, 10) + number_);
  write_error(fmt::format("ranktape: run {}, {}{}: ", ++number_,
                          report::printable(report::settings_text(settings)),
                          line.overrides.empty() ? "" : " (in place of what the launch line sets)"));
  const uint64_t start = tape::clock_ns();
  const std::optional<int> status = runner_.run(line, recording);
  const std::string time = duration_text(tape::clock_ns() - start);
  if (!status) {
    write_error("stopped\n");
    return stopped();
  }
  if (!job::read_manifest(recording)) {
    write_error("not started\n");
    show_end_of_output(recording);
    throw NotStarted{*status};
  }

  const job::Job job = job::read_recording(recording, symbols_);
  const std::vector<job::Finding> findings = report::diagnosis_of(job).findings;
  const job::Finding finding = !findings.empty() && findings[0].is_error() ? findings[0] : job::Finding{};
  bisect::Run run = judge(job, finding, *status, settings);
  const bool has_passed = run.end == bisect::Run::End::passed;
  write_error(report::printable(fmt::format("{} ({}){}", has_passed ? "passed" : run.how, time,
                                            run.obstacle.empty() ? "" : "; not tested: " + run.obstacle)) +
              "\n");
  if (!has_passed && !first_) {
    first_ = run.evidence;
    show_first_failure(job, finding);
  }
  return run;
}

std::string Trials::observed_cost(const job::Settings& settings) const {
  const auto used = ucx_used_.find(settings);
  if (!first_ || used == ucx_used_.end() || used->second.empty() || used->second == first_->ucx_used)
    return "";
  return fmt::format("With it, UCX used {}.", fmt::join(used->second, ", "));
}

}  // namespace ranktape::cli
