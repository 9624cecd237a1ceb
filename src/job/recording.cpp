#include "job/recording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "job/words.h"
#include "stacks/binaries.h"
#include "stacks/unwind.h"
#include "tape/error.h"
#include "tape/settings.h"

namespace ranktape::job {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kStaleAfter = 1500 * tape::kMillisecond;
constexpr uint64_t kSilentAfter = 15 * tape::kSecond;

bool is_host_file(const fs::path& path) {
  return path.extension() == tape::kStateSuffix || path.extension() == tape::kSavedSuffix;
}

bool is_heard(const tape::HostView& host) {
  return !host.finished && tape::clock_ns(CLOCK_REALTIME) < host.now.realtime_ns + kSilentAfter;
}

// A process is in both files of its host, and in those of a second watcher if the first one died.
class Collector {
 public:
  explicit Collector(Job& job) : job_(job) {}

  void add_file(const fs::path& path, Depth depth) {
    const std::string name = path.filename();
    std::optional<std::string> bytes = tape::read_file(path);
    // A watcher removes its state once it has saved all, and the saved file is listed or read after it.
    if (!bytes && errno == ENOENT)
      bytes = tape::read_file(fs::path(path).replace_extension(tape::kSavedSuffix));
    if (!bytes) {
      job_.notes.push_back(fmt::format("{} cannot be read: {}.", name, std::strerror(errno)));
      job_.damaged = true;
      return;
    }
    tape::HostFile file;
    try {
      file = tape::decode_host_file(*bytes, depth == Depth::events);
    } catch (const UserError& error) {
      throw UserError(fmt::format("cannot read {}: {}", path.string(), error.what()));
    }
    for (const std::string& damage : file.damage)
      job_.notes.push_back(fmt::format("{} is damaged: {}. What is whole was read.", name, damage));
    job_.damaged = job_.damaged || file.lost_processes;
    const tape::HostView host =
        file.host.value_or(tape::HostView{.name = path.stem().stem(), .finished = true});
    for (tape::RecordedProcess& process : file.processes) add_process(host, std::move(process));
  }

  std::vector<Rank> take() {
    std::vector<Rank> all;
    for (auto& [key, rank] : processes_) all.push_back(std::move(rank));
    return all;
  }

 private:
  void add_process(tape::HostView host, tape::RecordedProcess process) {
    if (host.now.realtime_ns == 0) host.now = process.tape.process.latest;
    Rank& kept = processes_[{host.name, process.view.pid, process.tape.process.start.monotonic_ns}];
    std::vector<tape::Ring> rings =
        std::move(process.tape.rings.empty() ? kept.tape.rings : process.tape.rings);
    if (kept.host.now.monotonic_ns <= host.now.monotonic_ns)
      kept = {0, 0, std::move(host), std::move(process.view), std::move(process.tape), {}, false};
    kept.tape.rings = std::move(rings);
  }

  Job& job_;
  std::map<std::tuple<std::string, int32_t, uint64_t>, Rank> processes_;
};

void find_binaries(Rank& rank) {
  rank.binaries = stacks::binaries_of(rank.tape, false);
  rank.binaries.insert(rank.binaries.end(), rank.view.binaries.begin(), rank.view.binaries.end());
  // Where no watcher was left to unwind the ending, the tape's own copy of the stack does.
  if (rank.view.ending_stack.addresses.empty() && rank.tape.ending.time != 0 &&
      !rank.tape.ending_stack.empty() && rank.tape.ending.state == tape::EndingState::final)
    rank.view.ending_stack =
        stacks::Unwinder(rank.binaries, 0)
            .unwind({rank.tape.ending.tid, rank.tape.ending.registers, rank.tape.ending_stack});
  const std::vector<tape::Binary> all = stacks::binaries_of(rank.tape, true);
  rank.binaries.insert(rank.binaries.end(),
                       all.end() - std::count_if(rank.tape.modules.begin(), rank.tape.modules.end(),
                                                 [](const auto& m) { return m.unloaded != 0; }),
                       all.end());
}

void note_gaps(Job& job, World& world) {
  constexpr auto kTables =
      std::to_array<std::string_view>({"threads", "requests", "message counts", "communicators", "groups",
                                       "locks", "libraries", "transport objects"});
  const std::string of_world = job.worlds.size() > 1 ? fmt::format(" of world {}", world.index) : "";
  std::map<std::string, std::vector<int32_t>> gaps;
  uint64_t newest = 0;
  for (const Rank& rank : world.ranks) newest = std::max(newest, rank.seen());
  for (Rank& rank : world.ranks) {
    rank.stale = !rank.view.fate.dead && newest - rank.seen() > kStaleAfter;
    for (size_t loss = 0; loss < kTables.size(); loss++)
      if (rank.tape.process.lost[loss] != 0)
        gaps[fmt::format("the table of {} overflowed; a larger --tape-size makes room", kTables[loss])]
            .push_back(rank.rank);
    if (rank.tape.lost(tape::Loss::calls) != 0)
      gaps["an MPI call was left by an exception or a jump, so its effect is not known"].push_back(rank.rank);
    if (rank.tape.process.library == tape::Library::unknown)
      gaps["the MPI library is not a known one, so calls were recorded without their arguments"].push_back(
          rank.rank);
    if (rank.tape.lost(tape::Loss::incidents) != 0)
      gaps["the table of failed calls and log lines overflowed, so later ones are missing"].push_back(
          rank.rank);
    if (rank.tape.lost(tape::Loss::ucx_internals) != 0)
      gaps[ucx_text(rank.tape.process) +
           (rank.tape.process.ucx_major != 0 ? " is not a release that ranktape knows"
                                             : " does not tell its release without libucp") +
           ", so its log, its error callbacks and UCT's flushes were not recorded"]
          .push_back(rank.rank);
    if (!rank.view.stack_trouble.empty()) gaps[rank.view.stack_trouble].push_back(rank.rank);
    if (!rank.host.finished && !is_heard(rank.host))
      gaps[fmt::format("the watcher on {} fell silent, so this is the last state that it saved",
                       rank.host.name)]
          .push_back(rank.rank);
  }
  for (const auto& [gap, ranks] : gaps)
    job.notes.push_back(fmt::format("On {}{}, {}.", ranks_text(ranks), of_world, gap));
  if (const std::vector<int32_t> missing = world.missing(); !missing.empty())
    job.notes.push_back(
        fmt::format("The recording lacks {}{}, out of {}.", ranks_text(missing), of_world, world.size));
}

}  // namespace

bool is_recording_file(const fs::path& path) {
  if (path.extension() == ".new") return is_recording_file(path.stem());
  return is_host_file(path) || path.filename() == kManifestName || path.extension() == tape::kTroubleSuffix ||
         path.extension() == tape::kRequestSuffix;
}

bool holds_recording(const fs::path& directory) {
  const std::vector<fs::path> paths = tape::list_directory(directory);
  return std::any_of(paths.begin(), paths.end(), is_recording_file);
}

std::vector<tape::HostView> live_hosts(const fs::path& recording) {
  std::vector<tape::HostView> hosts;
  for (const fs::path& path : tape::list_directory(recording)) {
    if (path.extension() != tape::kStateSuffix) continue;
    const std::optional<tape::HostView> host = tape::decode_host(tape::read_file(path).value_or(""));
    if (host && is_heard(*host)) hosts.push_back(*host);
  }
  return hosts;
}

Job read_recording(const fs::path& recording, stacks::Symbols& symbols, Depth depth) {
  std::error_code error;
  if (const fs::directory_iterator entries(recording, error); error || !holds_recording(recording))
    throw UserError(fmt::format("{} is not a recording: {}. Give the directory that `ranktape run` named",
                                recording.string(),
                                error ? error.message() : "it holds no job.json and no tapes"));
  Job job;
  try {
    job.manifest = read_manifest(recording).value_or(Manifest{});
  } catch (const UserError& damage) {
    job.notes.push_back(
        fmt::format("{} is damaged: {}. How the command ended is not known.", kManifestName, damage.what()));
  }
  Collector collector(job);
  for (const fs::path& path : tape::list_directory(recording)) {
    if (is_host_file(path)) collector.add_file(path, depth);
    if (path.extension() == tape::kTroubleSuffix)
      job.notes.push_back(fmt::format("The recorder was off on {}: {}.", path.stem().string(),
                                      tape::read_file(path).value_or("no reason was left").substr(0, 512)));
  }
  job.worlds = form_worlds(collector.take());
  job.start = UINT64_MAX;
  for (World& world : job.worlds) {
    note_gaps(job, world);
    for (Rank& rank : world.ranks) {
      find_binaries(rank);
      job.live = job.live || (is_heard(rank.host) && job.manifest.status < 0);
      job.start = std::min(job.start, rank.time_of(rank.tape.process.start.ticks));
    }
  }
  job.symbols_of = [&symbols](const tape::Binary& binary) { return symbols.symbols_of(binary); };
  job.frames_at = [&symbols](const Rank& rank, uint64_t address) -> std::vector<stacks::Frame> {
    const tape::Binary* binary = stacks::binary_at(rank.binaries, address);
    if (binary == nullptr) return {{.offset = address, .origin = stacks::Origin::system}};
    return symbols.frames_at(*binary, address);
  };
  return job;
}

}  // namespace ranktape::job
