#include "cli/run/nesting.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "tape/format/clock.h"
#include "tape/format/variables.h"
#include "tape/io/files.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;

std::string id_suffix(std::string_view recording) { return fmt::format("-{:x}", hash_text(recording)); }

fs::path inner_run_mark(const fs::path& recording) { return recording / tape::kRequestsName / "inner-run"; }

}  // namespace

std::string new_job_id(const fs::path& recording) {
  return fmt::format("{}-{:x}{}", getpid(), tape::clock_ns(CLOCK_REALTIME), id_suffix(recording.native()));
}

std::map<std::string, std::string> variables_for_inner_run(const RunOptions& options) {
  std::map<std::string, std::string> variables;
  // The site's own choice is not passed on as the user's, because the two differ in what they end.
  if (options.policy.ends_proven && (options.has_hang_after || !options.policy.ends_likely))
    variables[variable_of(&OptionTexts::on_hang)] = "kill";
  if (options.has_hang_after)
    variables[variable_of(&OptionTexts::hang_after)] =
        fmt::format("{}ms", options.policy.hang_after_ns / kMillisecond);
  if (!options.pattern.empty()) variables[tape::kPatternVariable] = options.pattern;
  if (!options.group.name.empty()) variables[variable_of(&OptionTexts::group)] = options.group.name;
  if (options.keeps_all) variables[variable_of(&OptionTexts::keep)] = *options.keeps_all ? "all" : "failed";
  if (!options.on_finding.empty()) variables[variable_of(&OptionTexts::on_finding)] = options.on_finding;
  if (options.repeat != 0) variables[variable_of(&OptionTexts::repeat)] = "";
  return variables;
}

void separate_from_outer_run() {
  const char* job = getenv(tape::kJobVariable);
  const char* recording = getenv(tape::kDirVariable);
  if (job == nullptr || recording == nullptr || !std::string_view(job).ends_with(id_suffix(recording)))
    return;
  const fs::path mark = inner_run_mark(recording);
  mkdir(mark.parent_path().c_str(), 0700);
  const tape::Descriptor file(open(mark.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  unsetenv(tape::kDirVariable);
}

bool had_inner_run(const fs::path& recording) { return access(inner_run_mark(recording).c_str(), F_OK) == 0; }

}  // namespace ranktape::cli
