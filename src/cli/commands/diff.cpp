#include <fmt/format.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "report/decoder.h"
#include "report/diff/differences.h"
#include "report/json.h"

namespace ranktape::cli {
namespace {

job::Job open_run(const std::string& path, stacks::Symbols& symbols) {
  job::Job job = open_input({path}, symbols, job::Depth::events);
  if (job.worlds.empty() || job.worlds[0].ranks.empty())
    throw UserError(
        fmt::format("{} holds no rank, so there is nothing to compare. `ranktape report` says why", path));
  return job;
}

std::string differences_json(std::span<const report::Difference> differences) {
  report::Json all = report::Json::array();
  for (const report::Difference& one : differences)
    all.push_back({{"topic", report::name(one.topic)}, {"name", one.name}, {"a", one.a}, {"b", one.b}});
  return report::dump({{"schema", report::kJsonSchema}, {"differences", all}}, 1) + "\n";
}

std::string differences_text(std::span<const report::Difference> differences,
                             const report::TextStyle& style) {
  constexpr size_t kMostOfTopic = 12;
  std::string text;
  std::map<report::Difference::Topic, size_t> counts;
  for (const report::Difference& one : differences) {
    if (const size_t count = ++counts[one.topic]; count > kMostOfTopic) {
      if (count == kMostOfTopic + 1)
        text += fmt::format("{}: and more, which --json lists\n", report::name(one.topic));
      continue;
    }
    text += report::paragraph(fmt::format("{}: ", report::name(one.topic)), one.name, style,
                              report::Tone::strong);
    text += report::paragraph("  A  ", one.a.empty() ? "(none)" : one.a, style);
    text += report::paragraph("  B  ", one.b.empty() ? "(none)" : one.b, style);
  }
  return differences.empty() ? "no difference\n" : text;
}

}  // namespace

int diff(const DiffOptions& options) {
  // A bundle's symbols are its own.
  stacks::Symbols first_symbols(search_of(options.input));
  stacks::Symbols second_symbols(search_of(options.input));
  const job::Job first = open_run(options.input.paths[0], first_symbols);
  const job::Job second = open_run(options.input.paths[1], second_symbols);
  const std::vector<report::Difference> differences = report::differences_between(first, second);
  write_output(options.json ? differences_json(differences)
                            : differences_text(differences, style_for(STDOUT_FILENO)));
  for (const stacks::Symbols* symbols : {&first_symbols, &second_symbols})
    std::ranges::for_each(symbols->notes(), say);
  return 0;
}

}  // namespace ranktape::cli
