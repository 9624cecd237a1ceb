// Fetches what hosts have kept of a job. One launch sends their files. A second gives them a receipt for each
// file that is safely stored here, and they remove only those.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include <cstring>
#include <set>

#include "base/error.h"
#include "base/quantities.h"
#include "base/rank_lists.h"
#include "cli/commands/collect_framing.h"
#include "cli/commands/collect_payload.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/process.h"
#include "cli/run/workspace.h"
#include "job/load/recording.h"
#include "tape/io/files.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOnHost = R"(test -x "$0" && exec "$0" "$@"
echo "ranktape: it is not installed at $0 on $(uname -n). Install it at that path on every host." >&2)";

struct Arrivals {
  int status = 0;
  std::vector<std::optional<std::string>> payloads;
};

Arrivals launch_on_hosts(std::vector<std::string> command, const fs::path& recording, const fs::path& tapes,
                         const std::vector<std::string>& receipts) {
  command.insert(command.end(), {"/bin/sh", "-c", kOnHost, fs::read_symlink("/proc/self/exe"), "collect-host",
                                 recording, tapes});
  command.insert(command.end(), receipts.begin(), receipts.end());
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

// Some file systems cannot sync a directory, and say so with EINVAL.
bool sync_to_disk(const fs::path& path) {
  const tape::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && (fsync(file.get()) == 0 || errno == EINVAL);
}

// Says whether the host may now remove its file.
bool store(const SentFile& file, const fs::path& recording) {
  const fs::path path = recording / fs::path(file.name).filename();
  if (!is_collected(path, file.was_kept)) return false;
  std::error_code error;
  const bool is_absent = !fs::exists(path, error) && !error;
  const uint64_t present_ns = time_written(path);
  const bool is_wanted =
      is_absent || file.written_ns > present_ns || (file.was_kept && file.written_ns == present_ns);
  if (is_wanted && !(tape::replace_file(path, file.bytes) && sync_to_disk(path) && sync_to_disk(recording)))
    throw UserError(
        fmt::format("cannot write {}: {}. The hosts still have their files, so make room and try again",
                    path.string(), std::strerror(errno)));
  // A file that the host found under the recording's path is known to be a separate copy only if none was
  // here.
  return file.was_kept || is_absent;
}

}  // namespace

int collect(const std::string& path, const std::vector<std::string>& launcher) {
  if (!job::holds_recording(path))
    throw UserError(fmt::format("{} is not a recording. Give the directory that `ranktape run` named", path));
  const fs::path recording = fs::canonical(path);
  const std::string known = job::read_manifest(recording).value_or(job::Manifest{}).tapes;
  const fs::path tapes = known.empty() ? tapes_of(recording, "") : fs::path(known);
  if (!tapes.filename().native().starts_with("ranktape-"))
    throw UserError(fmt::format("{} names no directory of tapes, and is damaged", job::kManifestName));
  std::signal(SIGCHLD, SIG_DFL);

  const Arrivals arrivals = launch_on_hosts(launcher, recording, tapes, {});
  std::set<std::string> hosts;
  std::vector<std::string> receipts;
  for (const std::optional<std::string>& payload : arrivals.payloads) {
    if (!payload) continue;
    const HostPayload sent = decode_payload(*payload);
    hosts.insert(sent.host);
    for (const SentFile& file : sent.files)
      if (store(file, recording)) receipts.push_back(receipt_for(file));
  }
  if (std::count(arrivals.payloads.begin(), arrivals.payloads.end(), std::nullopt) != 0)
    throw UserError(
        "the launcher lost or garbled some output. The hosts still have their files, so try again, with one "
        "process on each");
  if (arrivals.status != 0 || hosts.empty())
    throw UserError(fmt::format("the launcher {}, after {} had answered. The hosts still have their files{}",
                                arrivals.status != 0 ? "failed" : "ended", counted(hosts.size(), "host"),
                                hosts.empty() ? ". Give a launch line that names no program" : ""));
  if (!receipts.empty()) launch_on_hosts(launcher, recording, tapes, receipts);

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
  if (launcher.empty() && (ranks == 0 || !missing.empty()))
    say("only this host was asked. For others, add a launcher, as in `-- mpirun -H node1,node2`");
  return 0;
}

}  // namespace ranktape::cli
