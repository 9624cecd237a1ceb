#include <unistd.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "report/json.h"
#include "report/markdown.h"

namespace ranktape::cli {

int report(const ReportOptions& options) {
  stacks::Symbols symbols(search_of(options.input));
  const job::Job job =
      open_input(options.input.paths, symbols, options.markdown ? job::Depth::events : job::Depth::tables);
  const report::WordedDiagnosis diagnosis = report::diagnosis_of(job, report::Extra::times);
  std::string text;
  if (options.markdown) {
    text = report::report_markdown(job, diagnosis, symbols);
  } else if (options.json) {
    text = report::report_json(job, diagnosis, symbols, options.all_ranks);
  } else {
    report::TextStyle style = style_for(STDOUT_FILENO);
    style.internals = options.internals;
    text = report::report_text(job, diagnosis, style);
    text += report::notes_text(report::all_notes(job, diagnosis, symbols), style);
  }
  write_output(text);
  // Taking a large job apart would cost a third as much as reading it.
  std::exit(0);
}

}  // namespace ranktape::cli
