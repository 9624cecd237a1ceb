#include "report/timeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "base/error.h"
#include "base/rank_lists.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "job/load/clocks.h"
#include "tape/format/variables.h"
#include "tape/terms/events.h"

namespace ranktape::cli {
namespace {

std::vector<std::string> items_of(const std::optional<std::string>& list) {
  std::vector<std::string> items;
  for (size_t begin = 0; list && begin <= list->size();) {
    const std::string item = list->substr(begin, list->find(',', begin) - begin);
    items.push_back(lower_case(item));
    begin += item.size() + 1;
  }
  return items;
}

tape::Layer layer_named(const std::string& name) {
  for (uint8_t number = 0; number <= static_cast<uint8_t>(tape::Layer::ofi); number++)
    if (tape::name(static_cast<tape::Layer>(number)) == name) return static_cast<tape::Layer>(number);
  throw UserError(fmt::format(
      "--layer has \"{}\". Give a list of mpi, shmem, ucp, uct, verbs, ofi, native and os", name));
}

std::string event_named(std::string name) {
  while (name.ends_with('.') || name.ends_with('*')) name.pop_back();
  const report::Selection selection{.events = {name}};
  bool is_known = name == "segment.create" || name == "process.kill";
  for (unsigned type = 1; type <= UINT8_MAX; type++)
    is_known = is_known ||
               (!name.empty() && selection.has_kind({}, tape::info(static_cast<tape::EventType>(type)).name));
  if (is_known) return name;
  throw UserError(fmt::format(
      "--event has \"{}\". Give a list of events such as flush.begin, or of their kinds: call, transfer, "
      "endpoint, segment, mkey, flush, library, signal, log, process and fault",
      name));
}

uint64_t time_in(const char* flag, const std::optional<std::string>& text, uint64_t otherwise) {
  const std::optional<uint64_t> time = text ? parse_time(*text) : otherwise;
  if (!time)
    throw UserError(
        fmt::format("{} is \"{}\". Give a time since the start of the job, such as 12.4, 12.4s or 1m30s",
                    flag, text.value_or("")));
  return *time;
}

report::Selection selection_of(const TimelineOptions& options) {
  report::Selection selection{.from = time_in("--from", options.from, 0),
                              .to = time_in("--to", options.to, UINT64_MAX)};
  if (selection.from > selection.to) throw UserError("--from is later than --to. Swap them");
  if (options.ranks) {
    const auto ranges = parse_rank_list(*options.ranks);
    if (!ranges) throw UserError(fmt::format("--rank is \"{}\". Give a list such as 0,4-7", *options.ranks));
    selection.ranks = *ranges;
  }
  for (const std::string& name : items_of(options.layers)) selection.layers.push_back(layer_named(name));
  for (const std::string& name : items_of(options.events)) selection.events.push_back(event_named(name));
  return selection;
}

}  // namespace

int timeline(const TimelineOptions& options) {
  const std::string format = lower_case(options.format);
  if (format != "text" && format != "jsonl" && format != "perfetto")
    throw UserError(fmt::format("--format is \"{}\". Give text, jsonl or perfetto", options.format));
  const std::optional<int32_t> last = parse_number(options.last.value_or("1"));
  if (last < 1)
    throw UserError(fmt::format("--last is \"{}\". Give a number of calls for each rank, such as 10",
                                options.last.value_or("")));
  if (options.last && format != "text")
    throw UserError("--last is a view in text. For other formats, choose the time with --from and --to");
  const report::Selection selection = selection_of(options);

  stacks::Symbols symbols(search_of(options.input));
  job::Job job =
      open_input(options.input.paths, symbols, format == "jsonl" ? job::Depth::stream : job::Depth::events);
  const std::optional<std::string> clocks = job::align_by_causality(job);
  const bool has_rank = std::any_of(job.worlds.begin(), job.worlds.end(), [&](const job::World& world) {
    return std::any_of(world.ranks.begin(), world.ranks.end(),
                       [&](const job::Rank& rank) { return selection.has_rank(rank.rank); });
  });
  if (options.ranks && !has_rank)
    throw UserError(fmt::format(
        "--rank {} names no rank of the recording. `ranktape report --json` lists them", *options.ranks));

  try {
    const report::TextStyle style = style_for(STDOUT_FILENO, SIZE_MAX);
    if (options.last) {
      report::write_last_moments(stdout, job, report::diagnosis_of(job), selection,
                                 static_cast<size_t>(last.value_or(1)), style);
    } else if (format == "perfetto") {
      report::write_perfetto(stdout, job, report::diagnosis_of(job), selection);
    } else if (format == "jsonl") {
      for (const std::string& note : report::write_jsonl(stdout, job, selection))
        if (std::find(job.notes.begin(), job.notes.end(), note) == job.notes.end()) job.notes.push_back(note);
    } else {
      report::write_text(stdout, job, selection, style);
    }
  } catch (const std::system_error& error) {
    throw UserError(fmt::format("cannot write the output: {}", error.code().message()));
  }
  flush_output();
  if (!has_rank) say("nothing was recorded");
  if (clocks) say(*clocks);
  if (const std::optional<std::string> note = report::overwritten_note(job, selection); note && !options.last)
    say(*note);
  for (const std::string& note : report::all_notes(job, {}, symbols)) say(note);
  return 0;
}

}  // namespace ranktape::cli
