// Fetches what hosts have kept of a job. One launch sends it, and only once all has arrived does a second
// remove it.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/wait.h>

#include <cstring>
#include <set>

#include "base/error.h"
#include "base/quantities.h"
#include "base/rank_lists.h"
#include "cli/commands/collect_framing.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/process.h"
#include "cli/run/workspace.h"
#include "host/procfs.h"
#include "job/recording.h"
#include "tape/format/variables.h"
#include "tape/io/json.h"
#include "tape/io/kept_files.h"
#include "watch/orphaned_tapes.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOnHost = R"(test -x "$0" && exec "$0" "$@"
echo "ranktape: it is not installed at $0 on $(uname -n). Install it at that path on every host." >&2)";

bool is_of_host(const fs::path& path) {
  return job::is_host_file(path) || path.extension() == tape::kTroubleSuffix;
}

// Without `run`, ranks make the recording's directory wherever it is missing.
std::vector<fs::path> left_here(const fs::path& recording, const fs::path& tapes) {
  const fs::path kept = tapes.string() + tape::kKeptSuffix;
  std::vector<fs::path> files =
      tape::is_own_directory(kept) ? tape::list_directory(kept) : std::vector<fs::path>();
  if (std::error_code error; !fs::exists(recording / job::kManifestName, error))
    for (fs::path& path : tape::list_directory(recording)) files.push_back(std::move(path));
  std::erase_if(files, [](const fs::path& path) { return !is_of_host(path); });
  return files;
}

struct Arrivals {
  int status = 0;
  std::vector<std::optional<std::string>> payloads;
};

Arrivals launch_on_hosts(std::vector<std::string> command, const fs::path& recording, const fs::path& tapes,
                         const char* step) {
  command.insert(command.end(), {"/bin/sh", "-c", kOnHost, fs::read_symlink("/proc/self/exe"), "collect-host",
                                 recording, tapes, step});
  std::array<int, 2> ends{};
  const bool has_pipe = pipe2(ends.data(), O_CLOEXEC) == 0;
  const tape::Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const pid_t launcher = has_pipe ? spawn({.command = command,
                                           .environment = current_environment(),
                                           .input = nothing.get(),
                                           .errors = ends[1]})
                                  : -1;
  if (launcher < 0)
    throw UserError(fmt::format("cannot run {}: {}. Give a launcher, as in `-- mpirun -H node1,node2`",
                                command[0], std::strerror(errno)));
  close(ends[1]);
  const std::unique_ptr<FILE, decltype(&fclose)> stream(fdopen(ends[0], "r"), fclose);
  FramedReader reader;
  for (std::array<char, 4096> line; fgets(line.data(), line.size(), stream.get()) != nullptr;)
    if (!reader.take(line.data())) write_error(line.data());
  Arrivals arrivals{0, reader.payloads()};
  waitpid(launcher, &arrivals.status, 0);
  return arrivals;
}

// Gives the host's name, and whether it sent any file.
std::pair<std::string, bool> store(const std::string& payload, const fs::path& recording) {
  const nlohmann::json contents = tape::unpacked(payload);
  for (const auto& [name, bytes] : contents.at("files").items()) {
    const fs::path path = recording / fs::path(name).filename();
    if (is_of_host(path) && !tape::replace_file(path, bytes.get_ref<const std::string&>()))
      throw UserError(fmt::format("cannot write {}: {}. The hosts still have their files", path.string(),
                                  std::strerror(errno)));
  }
  return {contents.at("host"), !contents.at("files").empty()};
}

}  // namespace

int collect_host(const std::string& recording, const std::string& tapes, const std::string& step) {
  // A host may be given several of us.
  const tape::Descriptor turn(
      open(fs::path(tapes).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  await(10'000, [&] { return flock(turn.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; });
  watch::rescue_if_dead(recording, tapes);
  nlohmann::json files = nlohmann::json::object();
  for (const fs::path& path : left_here(recording, tapes)) {
    // A watcher that lives still writes.
    if (step == "remove" && !tape::is_own_directory(tapes)) unlink(path.c_str());
    if (const std::optional<std::string> bytes = step == "send" ? tape::read_file(path) : std::nullopt)
      files[path.filename()] = *bytes;
  }
  if (step == "remove") rmdir((tapes + tape::kKeptSuffix).c_str());
  flock(turn.get(), LOCK_UN);
  const std::string payload = tape::packed({{"host", host::host_name()}, {"files", files}});
  return step != "send" || send_framed(STDERR_FILENO, hash_text(payload), payload) ? 0 : 1;
}

int collect(const std::string& path, const std::vector<std::string>& launcher) {
  if (!job::holds_recording(path))
    throw UserError(fmt::format("{} is not a recording. Give the directory that `ranktape run` named", path));
  const fs::path recording = fs::canonical(path);
  const std::string known = job::read_manifest(recording).value_or(job::Manifest{}).tapes;
  const fs::path tapes = known.empty() ? tapes_of(recording, "") : fs::path(known);
  if (!tapes.filename().native().starts_with("ranktape-"))
    throw UserError(fmt::format("{} names no directory of tapes, and is damaged", job::kManifestName));
  std::signal(SIGCHLD, SIG_DFL);

  const Arrivals arrivals = launch_on_hosts(launcher, recording, tapes, "send");
  std::set<std::string> hosts;
  bool has_files = false;
  for (const std::optional<std::string>& payload : arrivals.payloads) {
    if (!payload) continue;
    const auto [host, has_sent] = store(*payload, recording);
    hosts.insert(host);
    has_files = has_files || has_sent;
  }
  if (std::count(arrivals.payloads.begin(), arrivals.payloads.end(), std::nullopt) != 0)
    throw UserError(
        "the launcher lost or garbled some output. The hosts still have their files, so try again, with one "
        "process on each");
  if (arrivals.status != 0 || hosts.empty())
    throw UserError(fmt::format("the launcher {}, after {} had answered. The hosts still have their files",
                                arrivals.status != 0 ? "failed" : "ended", counted(hosts.size(), "host")));
  if (has_files) launch_on_hosts(launcher, recording, tapes, "remove");

  stacks::Symbols symbols;
  const job::Job job = job::read_recording(recording, symbols, job::Depth::glance);
  std::vector<int32_t> missing;
  size_t ranks = 0;
  for (const job::World& world : job.worlds) {
    ranks += world.ranks.size();
    for (const int32_t rank : world.missing()) missing.push_back(rank);
  }
  say(fmt::format("{} answered, and {} now has {}{}", counted(hosts.size(), "host"), path,
                  counted(ranks, "rank"), missing.empty() ? "" : ". It still lacks " + ranks_text(missing)));
  return 0;
}

}  // namespace ranktape::cli
