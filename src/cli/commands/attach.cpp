#include "watch/attach.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/quantities.h"
#include "base/rank_lists.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "job/load/unrecorded.h"
#include "report/json.h"

namespace ranktape::cli {

int attach(const AttachOptions& options) {
  constexpr int32_t kMostSamples = 1000;
  const std::optional<int32_t> pid = parse_number(options.pid);
  if (pid < 1)
    throw UserError(fmt::format(
        "\"{}\" is no process id. Give that of mpirun or srun, as `pgrep mpirun` shows it", options.pid));
  const std::optional<int32_t> samples = parse_number(options.samples);
  if (samples < 1 || samples > kMostSamples)
    throw UserError(
        fmt::format("--samples is \"{}\". Give a number from 1 to {}", options.samples, kMostSamples));
  const std::optional<uint64_t> interval = parse_duration(options.interval);
  if (!interval)
    throw UserError(fmt::format("--interval is \"{}\". Give a time, such as 200ms or 2s", options.interval));

  stacks::Symbols symbols(search_of(options.search));
  std::vector<watch::Sighted> sighted = watch::find_ranks(pid.value_or(0));
  watch::sample_ranks(sighted, static_cast<size_t>(samples.value_or(1)), *interval);
  job::Assembly assembly(symbols);
  assembly.job.manifest.is_snapshot = true;
  assembly.notes_missing_ranks = false;
  for (const watch::Sighted& one : sighted) assembly.add_process(one.lone);
  job::Job job = assembly.finish({});
  if (job.worlds.size() > 1)
    throw UserError(fmt::format("{} jobs run below process {}. Give the pid of one launcher",
                                job.worlds.size(), options.pid));
  job::name_calls(job);
  for (job::Rank& rank : job.worlds[0].ranks) {
    const auto& earlier = std::find_if(sighted.begin(), sighted.end(), [&](const auto& one) {
                            return one.lone.process.view.pid == rank.pid;
                          })->earlier;
    rank.unrecorded.value().is_moving = std::any_of(
        earlier.begin(), earlier.end(),
        [&](const tape::RawStack& stack) { return !report::is_same_place(job, rank, stack, earlier[0]); });
  }
  if (const std::vector<int32_t> missing = job.worlds[0].missing(); !missing.empty())
    job.notes.push_back(fmt::format("Not on this host, or gone: {}.", ranks_text(missing)));

  const report::Survey survey = report::survey_of(job);
  if (options.json) return write_output(report::attach_json(job, survey, symbols)), 0;
  report::TextStyle style = style_for(STDOUT_FILENO);
  style.internals = options.internals;
  std::string text = report::paragraph(
      "ranktape: ",
      fmt::format("{} on {}, {}", counted(sighted.size(), "rank"), sighted[0].lone.host.name,
                  counted(static_cast<uint64_t>(samples.value_or(1)), "sample")),
      style);
  text += report::survey_text(job, survey, style);
  write_output(text + report::notes_text(report::all_notes(job, {}, symbols), style));
  return 0;
}

}  // namespace ranktape::cli
