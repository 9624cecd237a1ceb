#include "job/assembly.h"

#include <fmt/format.h>

#include <cstring>
#include <future>
#include <set>
#include <thread>

#include "job/clocks.h"
#include "job/events.h"
#include "job/gaps.h"
#include "stacks/unwind.h"
#include "tape/format/variables.h"

namespace ranktape::job {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kSilentAfter = 6 * kSecond;

struct ReadFile {
  tape::FilePart part;
  std::optional<tape::HostFile> file;
  int error = 0;
};

ReadFile read_host(tape::FilePart part, const tape::Reading& reading, Depth depth) {
  tape::RecordFile file(part);
  // A watcher removes its state once it has saved all, and the saved file is listed or read after it.
  if (!file.is_open() && errno == ENOENT)
    file = tape::RecordFile({part.path.replace_extension(tape::kSavedSuffix)});
  if (!file.is_open()) return {part, std::nullopt, errno};
  try {
    return {depth >= Depth::events && part.path.extension() == tape::kSavedSuffix ? file.part() : part,
            tape::read_host_file(file, reading)};
  } catch (const UserError& error) {
    throw UserError(fmt::format("cannot read {}: {}", part.path.string(), error.what()));
  }
}

// A tape that was rescued after its process died has no stacks, and does not tell how long a call has lasted.
bool adds_only_death(const Rank& kept, const tape::RecordedProcess& later) {
  const auto is_same = [](const tape::Thread& a, const tape::Thread& b) { return a.activity == b.activity; };
  return later.view.fate.dead && later.view.fate.time_ns == 0 &&
         later.tape.ending.time == kept.tape.ending.time && kept.view.pid != 0 &&
         std::ranges::equal(kept.tape.threads, later.tape.threads, is_same);
}

// Where no watcher was left to unwind the ending, the tape's own copy of the stack does.
void unwind_ending(Rank& rank, const stacks::Search& search) {
  if (rank.view.ending_stack.addresses.empty() && rank.tape.ending.time != 0 &&
      !rank.tape.ending_stack.empty() && rank.tape.ending.state == tape::EndingState::final)
    rank.view.ending_stack =
        stacks::Unwinder({rank.loaded_binaries().begin(), rank.loaded_binaries().end()}, {.search = &search})
            .unwind({rank.tape.ending.tid, rank.tape.ending.registers, rank.tape.ending_stack});
}

}  // namespace

bool is_host_file(const fs::path& path) {
  return path.extension() == tape::kStateSuffix || path.extension() == tape::kSavedSuffix;
}

bool is_heard(const tape::HostView& host, const tape::FileClock& clock) {
  const uint64_t skew =
      clock.doubt_ns != 0 ? static_cast<uint64_t>(host.clock.ahead_ns) - static_cast<uint64_t>(clock.ahead_ns)
                          : 0;
  return !host.finished && tape::clock_ns(CLOCK_REALTIME) < host.now.realtime_ns + skew + kSilentAfter +
                                                                2 * host.period_ns + host.clock.doubt_ns;
}

void Assembly::add_manifest(const tape::FilePart& part) {
  try {
    if (const std::optional<std::string> text = tape::read_part(part)) job.manifest = parse_manifest(*text);
  } catch (const UserError& damage) {
    job.notes.push_back(
        fmt::format("{} is damaged: {}. How the command ended is not known.", kManifestName, damage.what()));
  }
  if (job.manifest.version > tape::kVersion)
    throw UserError(fmt::format(
        "cannot read {}: it has format {}, and this ranktape reads up to {}; use a newer ranktape",
        part.path.string(), job.manifest.version, tape::kVersion));
  job.notes.insert(job.notes.end(), job.manifest.notes.begin(), job.manifest.notes.end());
  job.damaged = job.damaged || job.manifest.is_damaged;
}

void Assembly::add_files(const std::vector<tape::FilePart>& files, const tape::Reading& reading, Depth depth,
                         const Progress& progress) {
  std::vector<tape::FilePart> hosts;
  for (const tape::FilePart& part : files) {
    if (is_host_file(part.path)) hosts.push_back(part);
    if (part.path.filename() == kManifestName) add_manifest(part);
    if (part.path.extension() != tape::kTroubleSuffix) continue;
    has_trouble_ = true;
    job.notes.push_back(fmt::format("The recorder was off on {}: {}.", part.path.stem().string(),
                                    tape::read_part(part).value_or("no reason was left").substr(0, 512)));
  }
  constexpr unsigned kMostAtOnce = 8;
  const size_t at_once =
      hosts.size() > 2 ? std::clamp(2 * std::thread::hardware_concurrency(), 2U, kMostAtOnce) : 1;
  std::deque<std::future<ReadFile>> under_way;
  for (size_t done = 0; done < hosts.size(); done++) {
    while (under_way.size() < std::min(at_once, hosts.size() - done))
      under_way.push_back(std::async(at_once > 1 ? std::launch::async : std::launch::deferred, read_host,
                                     hosts[done + under_way.size()], reading, depth));
    ReadFile read = under_way.front().get();
    under_way.pop_front();
    if (read.file) {
      add_host(read.part, std::move(*read.file));
    } else {
      job.notes.push_back(fmt::format("{} cannot be read: {}.", hosts[done].path.filename().string(),
                                      std::strerror(read.error)));
      job.damaged = true;
    }
    if (progress) progress(done + 1, hosts.size());
  }
}

Rank& Assembly::entry_for(const std::string& host, int32_t pid, const tape::Tape& tape) {
  // Where start and host are not known, as in the core of an unrecorded job, the rank tells equal pids apart.
  Rank*& entry = known_[{tape.process.start.monotonic_ns, pid, tape.process.launcher_rank, host}];
  return *(entry = entry != nullptr ? entry : &processes_.emplace_back());
}

// A process is in both files of its host, and in those of a second watcher if the first one died.
void Assembly::add_host(const tape::FilePart& part, tape::HostFile file) {
  for (const std::string& damage : file.damage) job.notes.push_back(damage_note(part, damage));
  job.damaged = job.damaged || file.lost_processes;
  tape::HostView host = file.host.value_or(tape::HostView{.name = part.path.stem().stem(), .finished = true});
  if (!file.facts.kernel.empty()) job.hosts[host.name] = std::move(file.facts);
  const auto shared = std::make_shared<const tape::FilePart>(part);
  for (tape::RecordedProcess& process : file.processes) {
    if (!file.host) host.now = process.tape.process.latest;
    Rank& kept = entry_for(host.name, process.view.pid, process.tape);
    if (part.path.extension() == tape::kSavedSuffix) kept.events_at = {shared, process.index};
    if (kept.host.now.monotonic_ns > host.now.monotonic_ns) continue;
    if (adds_only_death(kept, process)) {
      kept.host.finished = true;
      if (!kept.view.fate.dead) kept.view.fate = process.view.fate;
      continue;
    }
    kept.host = host;
    kept.view = std::move(process.view);
    kept.tape = std::move(process.tape);
    kept.tables_at = {shared, process.index};
    kept.likeness = process.likeness;
    kept.endpoint_uuids = std::move(process.endpoint_uuids);
  }
}

// The watcher knows more about a process whose end it saw.
void Assembly::add_dump(Rank process) {
  Rank& kept = entry_for(process.host.name, process.view.pid, process.tape);
  if (kept.view.fate.dead && kept.view.fate.time_ns != 0 && process.view.fate.dead) return;
  if (kept.host.clock.doubt_ns != 0) process.host.clock = kept.host.clock;
  kept = std::move(process);
}

Job Assembly::finish(const tape::FileClock& clock) {
  known_.clear();
  const bool is_open = job.manifest.status < 0 && !job.manifest.is_snapshot;
  for (Rank& rank : processes_) {
    const bool heard = is_open && is_heard(rank.host, clock);
    job.live = job.live || heard;
    rank.is_lost = !rank.host.finished && !heard && !job.manifest.is_snapshot && !rank.view.fate.dead;
  }
  align_roughly(processes_, job.manifest.clock);
  job.worlds = form_worlds(std::move(processes_));
  for (World& world : job.worlds) {
    note_gaps(job, world, has_trouble_);
    for (Rank& rank : world.ranks) unwind_ending(rank, symbols_.search());
  }
  // A bundle has the notes of its recording, some of which have just been made again.
  std::set<std::string> seen;
  std::erase_if(job.notes, [&](const std::string& note) { return !seen.insert(note).second; });
  find_start(job);
  job.symbols_of = [&symbols = symbols_](const tape::Binary& binary) { return symbols.symbols_of(binary); };
  job.frames_at = [&symbols = symbols_](const Rank& rank, uint64_t address) -> std::vector<stacks::Frame> {
    const std::optional<tape::Binary> binary = rank.binary_at(address);
    if (!binary) return {{.offset = address, .origin = stacks::Origin::system}};
    return symbols.frames_at(*binary, address);
  };
  return std::move(job);
}

}  // namespace ranktape::job
