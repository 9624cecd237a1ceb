#include "job/recording.h"

#include <fmt/core.h>

#include <sys/stat.h>
#include <algorithm>
#include <cstring>
#include <deque>
#include <future>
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

struct ReadFile {
  std::optional<tape::HostFile> file;
  int error = 0;
};

ReadFile read_host(const fs::path& path, Depth depth) {
  const auto read = depth == Depth::glance ? tape::read_without_events : tape::read_file;
  std::optional<std::string> bytes = read(path);
  // A watcher removes its state once it has saved all, and the saved file is listed or read after it.
  if (!bytes && errno == ENOENT) bytes = read(fs::path(path).replace_extension(tape::kSavedSuffix));
  if (!bytes) return {std::nullopt, errno};
  try {
    return {tape::decode_host_file(*bytes, depth == Depth::events)};
  } catch (const UserError& error) {
    throw UserError(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

// A process is in both files of its host, and in those of a second watcher if the first one died.
class Collector {
 public:
  explicit Collector(Job& job) : job_(job) {}

  void add_file(const fs::path& path, ReadFile read) {
    const std::string name = path.filename();
    if (!read.file) {
      job_.notes.push_back(fmt::format("{} cannot be read: {}.", name, std::strerror(read.error)));
      job_.damaged = true;
      return;
    }
    tape::HostFile& file = *read.file;
    for (const std::string& damage : file.damage)
      job_.notes.push_back(fmt::format("{} is damaged: {}. What is whole was read.", name, damage));
    job_.damaged = job_.damaged || file.lost_processes;
    const tape::HostView host =
        file.host.value_or(tape::HostView{.name = path.stem().stem(), .finished = true});
    for (tape::RecordedProcess& process : file.processes)
      add_process(host, std::move(process), path.extension() == tape::kSavedSuffix ? path.native() : "");
  }

  std::vector<Rank> take() {
    std::vector<Rank> all;
    all.reserve(processes_.size());
    for (auto& [key, rank] : processes_) all.push_back(std::move(rank));
    return all;
  }

 private:
  void add_process(tape::HostView host, tape::RecordedProcess process, const std::string& saved_file) {
    if (host.now.realtime_ns == 0) host.now = process.tape.process.latest;
    Rank& kept = processes_[{host.name, process.view.pid, process.tape.process.start.monotonic_ns}];
    std::vector<tape::Ring> rings =
        std::move(process.tape.rings.empty() ? kept.tape.rings : process.tape.rings);
    if (!saved_file.empty())
      std::tie(kept.saved_file, kept.saved_index) = std::pair(saved_file, process.index);
    if (kept.host.now.monotonic_ns <= host.now.monotonic_ns) {
      kept.host = std::move(host);
      kept.view = std::move(process.view);
      kept.tape = std::move(process.tape);
    }
    kept.tape.rings = std::move(rings);
  }

  Job& job_;
  std::map<std::tuple<std::string, int32_t, uint64_t>, Rank> processes_;
};

std::vector<Rank> read_hosts(Job& job, const std::vector<fs::path>& paths, Depth depth,
                             const Progress& progress) {
  constexpr unsigned kMostAtOnce = 8;
  const size_t at_once =
      paths.size() > 2 ? std::clamp(2 * std::thread::hardware_concurrency(), 2U, kMostAtOnce) : 1;
  Collector collector(job);
  std::deque<std::future<ReadFile>> reading;
  for (size_t done = 0; done < paths.size(); done++) {
    while (reading.size() < std::min(at_once, paths.size() - done))
      reading.push_back(std::async(at_once > 1 ? std::launch::async : std::launch::deferred, read_host,
                                   paths[done + reading.size()], depth));
    collector.add_file(paths[done], reading.front().get());
    reading.pop_front();
    if (progress) progress(done + 1, paths.size());
  }
  return collector.take();
}

// Where no watcher was left to unwind the ending, the tape's own copy of the stack does.
void unwind_ending(Rank& rank) {
  if (rank.view.ending_stack.addresses.empty() && rank.tape.ending.time != 0 &&
      !rank.tape.ending_stack.empty() && rank.tape.ending.state == tape::EndingState::final)
    rank.view.ending_stack =
        stacks::Unwinder({rank.loaded_binaries().begin(), rank.loaded_binaries().end()}, 0)
            .unwind({rank.tape.ending.tid, rank.tape.ending.registers, rank.tape.ending_stack});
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
    if (!rank.host.finished && !is_heard(rank.host) && !job.manifest.is_snapshot)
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
    const std::optional<tape::HostView> host =
        tape::decode_host(tape::read_one_process(path, UINT32_MAX).value_or(""));
    if (host && is_heard(*host)) hosts.push_back(*host);
  }
  return hosts;
}

std::vector<tape::Ring> read_events(const Rank& rank) {
  tape::HostFile file =
      tape::decode_host_file(tape::read_one_process(rank.saved_file, rank.saved_index).value_or(""), true);
  for (tape::RecordedProcess& process : file.processes)
    if (process.view.pid == rank.view.pid) return std::move(process.tape.rings);
  return {};
}

uint64_t fingerprint_of(const fs::path& recording) {
  uint64_t fingerprint = 0;
  for (const fs::path& path : tape::list_directory(recording))
    if (struct stat status{};
        (is_host_file(path) || path.filename() == kManifestName) && stat(path.c_str(), &status) == 0)
      fingerprint = tape::mix(tape::mix(fingerprint, status.st_ino), tape::to_ns(status.st_mtim));
  return fingerprint;
}

void copy_recording(const fs::path& recording, const fs::path& to) {
  if (!holds_recording(recording))
    throw UserError("the recording has been removed, so there is nothing to save");
  Manifest manifest = read_manifest(recording).value_or(Manifest{});
  manifest.is_snapshot = manifest.is_snapshot || !live_hosts(recording).empty();
  const bool is_made = mkdir(to.c_str(), 0700) == 0;
  std::error_code error(is_made && write_manifest(to, manifest) ? 0 : errno, std::generic_category());
  for (const fs::path& path : tape::list_directory(recording))
    if (!error && (path.extension() == tape::kSavedSuffix || path.extension() == tape::kTroubleSuffix))
      fs::copy_file(path, to / path.filename(), error);
  if (!error) return;
  if (std::error_code ignored; is_made) fs::remove_all(to, ignored);
  throw UserError(
      fmt::format("cannot save {} here: {}. Start in a directory of your own", to.string(), error.message()));
}

Job read_recording(const fs::path& recording, stacks::Symbols& symbols, Depth depth,
                   const Progress& progress) {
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
  std::vector<fs::path> hosts;
  for (const fs::path& path : tape::list_directory(recording)) {
    if (is_host_file(path)) hosts.push_back(path);
    if (path.extension() == tape::kTroubleSuffix)
      job.notes.push_back(fmt::format("The recorder was off on {}: {}.", path.stem().string(),
                                      tape::read_file(path).value_or("no reason was left").substr(0, 512)));
  }
  job.worlds = form_worlds(read_hosts(job, hosts, depth, progress));
  job.start = UINT64_MAX;
  for (World& world : job.worlds) {
    note_gaps(job, world);
    for (Rank& rank : world.ranks) {
      unwind_ending(rank);
      job.live = job.live || (is_heard(rank.host) && job.manifest.status < 0 && !job.manifest.is_snapshot);
      job.start = std::min(job.start, rank.time_of(rank.tape.process.start.ticks));
    }
  }
  job.symbols_of = [&symbols](const tape::Binary& binary) { return symbols.symbols_of(binary); };
  job.frames_at = [&symbols](const Rank& rank, uint64_t address) -> std::vector<stacks::Frame> {
    const std::optional<tape::Binary> binary = rank.binary_at(address);
    if (!binary) return {{.offset = address, .origin = stacks::Origin::system}};
    return symbols.frames_at(*binary, address);
  };
  return job;
}

}  // namespace ranktape::job
