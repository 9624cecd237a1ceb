#include "job/load/bundle.h"

#include <fmt/format.h>
#include <set>

#include "base/error.h"
#include "base/quantities.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "job/load/archive.h"
#include "report/json.h"
#include "report/markdown.h"
#include "report/printable.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;

void check_target(const BundleOptions& options) {
  std::error_code error;
  if (!options.output && !options.lists)
    throw UsageError("bundle needs -o FILE, or --list to show what would go in");
  if (options.output == "-") throw UsageError("a bundle is not written to stdout. Give -o a file");
  if (!options.lists && (options.output->empty() || fs::exists(fs::symlink_status(*options.output, error))))
    throw UserError(
        fmt::format("\"{}\" {}. Choose another file with -o", *options.output,
                    options.output->empty() ? "is no file name" : "exists, and is not overwritten"));
}

std::string variables_text(const job::Job& job) {
  std::set<std::string_view> names;
  std::set<uint64_t> seen;
  for (const job::World& world : job.worlds)
    for (const job::Rank& rank : world.ranks)
      if (rank.fingerprints.setup == 0 || seen.insert(rank.fingerprints.setup).second)
        for (const auto& [name, value] : job.details(rank).settings) names.insert(name);
  return names.empty() ? "none" : fmt::to_string(fmt::join(names, " "));
}

}  // namespace

int bundle(const BundleOptions& options) {
  check_target(options);
  stacks::Symbols symbols(search_of(options.input));
  const job::Job job = open_input(options.input.paths, symbols, job::Depth::events);
  const report::WordedDiagnosis diagnosis = report::diagnosis_of(job);
  const report::TextStyle style = style_for(STDOUT_FILENO);
  std::optional<job::ArchiveWriter> archive;
  if (!options.lists) archive.emplace(options.output.value_or(""));
  std::string listing;
  const auto add = [&](const job::BundleFile& file) {
    if (archive) archive->add("ranktape-bundle/" + file.name, file.bytes);
    listing += report::paragraph(fmt::format("{:<14}{:>12}  ", file.name, size_text(file.bytes.size())),
                                 file.holds, style);
  };
  add({"report.md", report::report_markdown(job, diagnosis, symbols),
       "the summary of `ranktape report --markdown`"});
  job::make_bundle(job, symbols, add);
  if (archive) {
    archive->finish();
    say(fmt::format("wrote {} ({})", options.output.value_or(""),
                    size_text(fs::file_size(options.output.value_or("")))));
  } else {
    write_output(listing + report::paragraph("Variables: ", variables_text(job), style) +
                 report::paragraph(
                     "Left out: ",
                     "messages, stack and core memory, registers, binaries and all other variables", style));
  }
  for (const std::string& note : symbols.notes()) say(note);
  return 0;
}

}  // namespace ranktape::cli
