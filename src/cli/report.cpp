#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "report/json.h"
#include "tape/error.h"

namespace ranktape::cli {

int report(const ReportOptions& options) {
  if (options.paths.size() != 1)
    throw UserError("recordings are diagnosed one at a time. Give one directory");
  stacks::Symbols symbols(checked_directories(options.debug_directories));
  const job::Job job = open_recording(options.paths[0], symbols, job::Depth::tables);
  const diagnose::Diagnosis diagnosis = diagnose::diagnose(job);
  std::string text;
  if (options.json) {
    text = report::report_json(job, diagnosis, symbols, options.all_ranks);
  } else {
    report::TextStyle style = style_for(STDOUT_FILENO);
    style.internals = options.internals;
    text = report::report_text(job, diagnosis, style);
    text += report::notes_text(report::all_notes(job, diagnosis, symbols), style);
  }
  std::fwrite(text.data(), 1, text.size(), stdout);
  flush_output();
  return 0;
}

}  // namespace ranktape::cli
