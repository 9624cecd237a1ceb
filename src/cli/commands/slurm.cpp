// What the scripts in packaging/slurm call before each task of a job, and after its batch script.
#include <glob.h>
#include <pwd.h>

#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/run/settle.h"
#include "cli/run/site_file.h"
#include "cli/run/workspace.h"
#include "report/printable.h"
#include "tape/format/path_pattern.h"

namespace ranktape::cli {
namespace {

// A file as well as the variable, because --export=NONE drops that.
bool has_opted_out() {
  const passwd* user = getpwuid(geteuid());
  const char* home = tape::given_variable("HOME");
  if (home == nullptr) home = user != nullptr ? user->pw_dir : "";
  return is_switched_on(getenv(tape::kDisableVariable)) ||
         access(fmt::format("{}/.ranktape-disable", home).c_str(), F_OK) == 0;
}

// The user has set up a recording of their own, with `run` or by hand.
bool is_recorded_by_user() { return tape::given_variable(tape::kDirVariable) != nullptr; }

// Slurm takes the rest of the line as it is, with no quoting.
void export_to_task(std::string_view name, std::string_view value) {
  if (value.find('\n') == std::string_view::npos) write_output(fmt::format("export {}={}\n", name, value));
}

void export_default(const char* name, const std::string& value) {
  if (tape::given_variable(name) == nullptr) export_to_task(name, value);
}

}  // namespace

int slurm_prolog() {
  if (has_opted_out() || is_recorded_by_user()) return 0;
  const SiteDefaults site = read_site_defaults();
  if (!site.texts.pattern && tape::given_variable(tape::kPatternVariable) == nullptr) {
    if (getenv("SLURM_STEP_NUM_TASKS") != nullptr) return 0;
    std::ranges::for_each(site.complaints, say);
    say("this job is not recorded, because the site's ranktape.conf has no output-pattern.");
    return 0;
  }
  for (const auto& [name, value] : preload_variables(find_library())) export_to_task(name, value);
  if (site.texts.pattern) export_default(tape::kPatternVariable, *site.texts.pattern);
  if (site.texts.tape_size) export_default(tape::kTapeSizeVariable, *site.texts.tape_size);
  export_default(variable_of(&OptionTexts::keep), site.texts.keep.value_or("failed"));
  return 0;
}

// Slurm's proctrack/cgroup kills a step's watchers along with its ranks, before they can settle the
// recording.
int slurm_epilog() {
  constexpr uint64_t kPatience = 3 * kSecond;
  if (has_opted_out() || is_recorded_by_user()) return 0;
  std::vector<std::string> already_told;
  RunOptions options = options_without_run(already_told);
  options.keeps_all = options.keeps_all.value_or(false);
  const std::optional<std::string> steps = expanded_pattern(options.pattern, "*");
  glob_t found{};
  if (!steps || glob(steps->c_str(), GLOB_NOESCAPE, nullptr, &found) != 0) return 0;
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) {
    try {
      const std::optional<job::Manifest> manifest = job::read_manifest(path);
      // Those of `run` have a command, and it has dealt with them.
      if (manifest && !manifest->command.empty()) continue;
      const std::optional<job::Synopsis> synopsis = settle_after_job(path, options, kPatience);
      if (synopsis && (!synopsis->kind.empty() || synopsis->outcome == job::Outcome::interrupted))
        write_output(fmt::format("{} {}\n", synopsis->kind.empty() ? "interrupted" : "finding",
                                 report::printable(path)));
    } catch (const std::exception& error) {
      say(error.what());
    }
  }
  return 0;
}

}  // namespace ranktape::cli
