#include <fmt/format.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/run/site_file.h"
#include "job/load/recording.h"

namespace ranktape::cli {
namespace {

struct Demo {
  std::string_view name;
  std::string_view kind;
  std::string_view story;
};

constexpr auto kDemos = std::to_array<Demo>({
    {"vanished-segment", "segment-gone",
     "rank 1 gives its shared memory back while rank 0 still writes to it"},
    {"stale-mkey", "stale-mkey", "rank 1 deregisters a region, and rank 0 then uses its key"},
    {"stalled-flush", "flush-stalled", "rank 0 flushes a message that rank 1 never receives"},
});

std::vector<Demo> demos_named(const std::optional<std::string>& given) {
  std::string name = lower_case(given.value_or(""));
  std::replace_if(
      name.begin(), name.end(), [](char letter) { return letter == '_' || letter == ' '; }, '-');
  std::vector<Demo> chosen;
  std::copy_if(kDemos.begin(), kDemos.end(), std::back_inserter(chosen),
               [&](const Demo& demo) { return !given || name == demo.name || name == demo.kind; });
  if (chosen.empty())
    throw UsageError(fmt::format(
        "there is no demo \"{}\". Give vanished-segment, stale-mkey or stalled-flush, or no name for all",
        given.value_or("")));
  return chosen;
}

}  // namespace

int demo(const DemoOptions& options) {
  const std::vector<Demo> demos = demos_named(options.name);
  // A user's own settings are meant for real jobs.
  for (const OptionInfo& option : kRunOptions) unsetenv(option.variable);
  ignore_site_defaults();
  for (const Demo& one : demos) {
    write_error(fmt::format("{}Demo {}: {}.\n", &one != demos.data() ? "\n" : "", one.name, one.story));
    OptionTexts texts{.hang_after = "2s", .on_hang = "kill"};
    if (options.directory)
      texts.directory =
          demos.size() > 1 ? fmt::format("{}/{}", *options.directory, one.name) : *options.directory;
    const RunResult result =
        run_job(texts, {std::filesystem::read_symlink("/proc/self/exe"), "demo-ranks", std::string(one.name)},
                fmt::format("demo-{}", one.name));
    if (result.was_interrupted) return result.status;
    if (result.first_kind != one.kind)
      throw UserError(fmt::format(
          "the demo should have given a finding of the kind {}. The lines above may say why it did not",
          one.kind));
  }
  return 0;
}

}  // namespace ranktape::cli
