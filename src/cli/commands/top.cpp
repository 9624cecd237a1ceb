#include <fmt/format.h>
#include <sys/stat.h>

#include <clocale>
#include <set>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/commands/top_loader.h"
#include "cli/input.h"
#include "cli/output.h"
#include "tape/format/variables.h"
#include "tui/terminal.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;

// A job's launcher, ranks and watchers have its directory in their environment. A batch job that runs
// elsewhere shows only by its directory here.
std::vector<fs::path> running_jobs() {
  std::vector<fs::path> places = tape::list_directory(".");
  const std::string variable = fmt::format("{}{}=", '\0', tape::kDirVariable);
  for (const fs::path& process : tape::list_directory("/proc")) {
    if (struct stat status{}; stat(process.c_str(), &status) != 0 || status.st_uid != geteuid()) continue;
    const std::string environment = '\0' + tape::read_file(process / "environ").value_or("");
    if (const size_t at = environment.find(variable); at != std::string::npos)
      places.push_back(process / "cwd" / &environment[at + variable.size()]);
  }
  std::set<fs::path> directories;
  for (const fs::path& place : places)
    if (std::error_code error; fs::exists(place / job::kManifestName, error))
      directories.insert(fs::canonical(place, error));
  std::vector<fs::path> jobs;
  for (const fs::path& directory : directories)
    if (!job::live_hosts(directory).empty()) jobs.push_back(directory);
  return jobs;
}

std::string title_of(const fs::path& recording) {
  std::string name = fs::weakly_canonical(recording).filename();
  try {
    return fmt::format("{}  {}", name,
                       fmt::join(job::read_manifest(recording).value_or(job::Manifest{}).command, " "));
  } catch (const UserError&) {
    return name;  // the recording's notes tell of the damage
  }
}

std::optional<fs::path> find_job(bool has_terminal) {
  const std::vector<fs::path> jobs = running_jobs();
  if (jobs.empty())
    throw UserError(
        "no recorded job of yours is running on this host, or into a directory here. Give the path of a "
        "recording, or start one with `ranktape run`");
  if (jobs.size() == 1) return jobs[0];
  std::vector<std::string> choices;
  choices.reserve(jobs.size());
  for (const fs::path& job : jobs) choices.push_back(has_terminal ? title_of(job) : shell_word(job.native()));
  if (!has_terminal)
    throw UserError(
        fmt::format("{} jobs are running. Give one of: {}", jobs.size(), fmt::join(choices, ", ")));
  tui::Terminal terminal;
  const std::optional<size_t> chosen = tui::choose(terminal, "Which job?", choices);
  return chosen ? std::optional(jobs[*chosen]) : std::nullopt;
}

void print_overview(tui::App& app) {
  tui::Screen screen{.width = 120, .height = 100};
  app.draw_once(screen);
  std::string text;
  for (const tui::Line& line : screen.lines) text += line.text() + "\n";
  write_output(text);
}

void interact(tui::App& app, TopLoader& loader) {
  tui::Terminal terminal;
  loader.start();
  for (;;) {
    tui::Screen screen = terminal.screen();
    loader.want(app.draw(screen));
    terminal.show(screen);
    const std::optional<int> key = terminal.next_key(loader.descriptor());
    const tui::Command command = key ? app.press(*key) : tui::Command::none;
    if (command == tui::Command::quit) return;
    if (command != tui::Command::none) loader.order(command);
    app.show(loader.picture());
  }
}

}  // namespace

int top(const InputOptions& input) {
  std::setlocale(LC_CTYPE, "");
  const char* term = getenv("TERM");
  const bool has_terminal = isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 && term != nullptr &&
                            std::string_view(term) != "dumb";
  stacks::Symbols symbols(search_of(input));
  const std::optional<fs::path> recording =
      !input.paths.empty() ? std::optional<fs::path>(input.paths[0]) : find_job(has_terminal);
  if (!recording) return 0;

  TopLoader loader(input.paths.empty() ? std::vector{recording->string()} : input.paths, symbols,
                   progress_on_terminal());
  tui::App app(title_of(*recording), loader.picture());
  if (has_terminal) {
    interact(app, loader);
  } else {
    print_overview(app);
  }
  return 0;
}

}  // namespace ranktape::cli
