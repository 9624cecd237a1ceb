#include "report/timeline.h"

#include <algorithm>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "tape/error.h"
#include "tape/settings.h"

namespace ranktape::cli {

int timeline(const TimelineOptions& options) {
  const bool is_jsonl = tape::same_word(tape::trimmed(options.format), "jsonl");
  if (!is_jsonl && !tape::same_word(tape::trimmed(options.format), "text"))
    throw UserError(fmt::format("--format is \"{}\". Give text or jsonl", options.format));
  const auto ranges = parse_rank_list(options.ranks.value_or("0-2147483647"));
  if (!ranges)
    throw UserError(fmt::format("--rank is \"{}\". Give a list such as 0,4-7", options.ranks.value_or("")));
  const report::RankFilter is_shown = [&](int32_t rank) {
    return std::any_of(ranges->begin(), ranges->end(),
                       [&](const auto& range) { return rank >= range.first && rank <= range.second; });
  };

  stacks::Symbols symbols(checked_directories(options.debug_directories));
  const job::Job job = open_recording(options.path, symbols, job::Depth::events);
  const bool has_rank = std::any_of(job.worlds.begin(), job.worlds.end(), [&](const job::World& world) {
    return std::any_of(world.ranks.begin(), world.ranks.end(),
                       [&](const job::Rank& rank) { return is_shown(rank.rank); });
  });
  if (options.ranks && !has_rank)
    throw UserError(fmt::format("the recording has no rank in {}. `ranktape report` lists those that it has",
                                *options.ranks));
  try {
    report::write_timeline(stdout, job,
                           is_jsonl ? report::TimelineFormat::jsonl : report::TimelineFormat::text, is_shown);
  } catch (const std::system_error& error) {
    throw UserError(fmt::format("cannot write the output: {}", error.code().message()));
  }
  flush_output();
  if (!has_rank) say("nothing was recorded");
  if (const std::optional<std::string> note = report::overwritten_note(job, is_shown)) say(*note);
  for (const std::string& note : report::all_notes(job, {}, symbols)) say(note);
  return 0;
}

}  // namespace ranktape::cli
