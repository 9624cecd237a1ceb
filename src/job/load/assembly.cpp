#include "job/load/assembly.h"

#include <fmt/format.h>

#include <cstring>
#include <future>
#include <set>
#include <thread>

#include "job/load/clocks.h"
#include "job/load/gaps.h"
#include "job/load/launcher_file.h"
#include "job/load/worlds.h"
#include "tape/format/variables.h"

namespace ranktape::job {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kSilentAfter = 6 * kSecond;

// Equal for two copies of a process that has done nothing between them.
uint64_t progress_of(const tape::Tape& tape) {
  uint64_t hash = mix(0, tape.ending.time);
  for (const tape::Thread& thread : tape.threads) hash = mix(hash, thread.activity);
  return hash;
}

std::shared_ptr<const Host> decode_host(const tape::HostView& host) {
  return std::make_shared<const Host>(Host{host.name, host.memory_bytes, host.period_ns});
}

}  // namespace

// A process as one file has it. It is in both files of its host, and in those of a second watcher if the
// first one died.
struct Assembly::Copy {
  Rank rank;
  RankOrigin origin;
  uint64_t identity = 0;
  uint64_t progress = 0;
  tape::Fate fate;
};

struct Assembly::DecodedFile {
  tape::FilePart part;
  int error = 0;            // why it could not be opened
  tape::HostFile contents;  // without its processes, which are in `copies`
  std::vector<Copy> copies;
};

Assembly::Copy Assembly::decode_copy(tape::RecordedProcess process,
                                     std::shared_ptr<const tape::HostView> host) {
  const tape::Process& own = process.tape.process;
  const ProcessClock clock(host->now, own);
  // Where start and host are not known, as in the core of an unrecorded job, the rank tells equal pids apart.
  const uint64_t identity =
      hash_text(host->name, mix(mix(mix(0, own.start.monotonic_ns), static_cast<uint64_t>(process.view.pid)),
                                static_cast<uint64_t>(own.launcher_rank)));
  Copy copy{decode_rank(process, clock), {std::move(host), clock}, identity, progress_of(process.tape)};
  copy.origin.is_death_unseen = process.view.fate.dead && process.view.fate.time_ns == 0;
  copy.fate = process.view.fate;
  if (process.fingerprints.place == 0)
    copy.origin.process = std::make_shared<const tape::RecordedProcess>(std::move(process));
  return copy;
}

// It runs on a thread of its own.
Assembly::DecodedFile Assembly::decode_file(tape::FilePart part, const tape::Reading& reading, Depth depth) {
  tape::RecordFile file(part);
  // A watcher removes its state once it has saved all, and the saved file is listed or read after it.
  if (!file.is_open() && errno == ENOENT)
    file = tape::RecordFile({part.path.replace_extension(tape::kSavedSuffix)});
  if (!file.is_open()) return {part, errno};
  const bool has_events = part.path.extension() == tape::kSavedSuffix;
  DecodedFile decoded{has_events && (depth == Depth::events || depth == Depth::stream) ? file.part() : part};
  try {
    decoded.contents = tape::read_host_file(file, reading);
  } catch (const UserError& error) {
    throw UserError(fmt::format("cannot read {}: {}", part.path.string(), error.what()));
  }
  const std::optional<tape::HostView>& written = decoded.contents.host;
  auto view = std::make_shared<const tape::HostView>(
      written.value_or(tape::HostView{.name = part.path.stem().stem()}));
  const std::shared_ptr<const Host> host = decode_host(*view);
  const auto shared_part = std::make_shared<const tape::FilePart>(decoded.part);
  decoded.copies.reserve(decoded.contents.processes.size());
  for (tape::RecordedProcess& process : std::exchange(decoded.contents.processes, {})) {
    if (!written)
      view = std::make_shared<const tape::HostView>(
          tape::HostView{.name = host->name, .now = process.tape.process.latest, .finished = true});
    const RecordLocation location{shared_part, process.index};
    Copy& copy = decoded.copies.emplace_back(decode_copy(std::move(process), view));
    copy.rank.host = host;
    copy.origin.tables_at = location;
    if (has_events) copy.origin.events_at = location;
  }
  return decoded;
}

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
    if (part.path.filename() == kLauncherName &&
        !(job.launcher = parse_launcher(tape::read_part(part).value_or(""))))
      job.notes.push_back(
          fmt::format("{} is damaged, so what held the launcher is not known.", kLauncherName));
    if (part.path.extension() != tape::kTroubleSuffix) continue;
    has_trouble_ = true;
    job.notes.push_back(fmt::format("The recorder was off on {}: {}.", part.path.stem().string(),
                                    tape::read_part(part).value_or("no reason was left").substr(0, 512)));
  }
  constexpr unsigned kMostAtOnce = 8;
  const size_t at_once =
      hosts.size() > 2 ? std::clamp(2 * std::thread::hardware_concurrency(), 2U, kMostAtOnce) : 1;
  std::deque<std::future<DecodedFile>> under_way;
  for (size_t done = 0; done < hosts.size(); done++) {
    while (under_way.size() < std::min(at_once, hosts.size() - done))
      under_way.push_back(std::async(at_once > 1 ? std::launch::async : std::launch::deferred, decode_file,
                                     hosts[done + under_way.size()], reading, depth));
    DecodedFile read = under_way.front().get();
    under_way.pop_front();
    if (read.error == 0) {
      add_host(std::move(read));
    } else {
      job.notes.push_back(fmt::format("{} cannot be read: {}.", hosts[done].path.filename().string(),
                                      std::strerror(read.error)));
      job.damaged = true;
    }
    if (progress) progress(done + 1, hosts.size());
  }
}

std::pair<size_t, bool> Assembly::entry_for(const Copy& copy) {
  const auto [entry, is_new] = indices_.try_emplace(copy.identity, ranks_.size());
  if (is_new) {
    ranks_.emplace_back();
    origins_.emplace_back();
    progress_.push_back(0);
  }
  return {entry->second, is_new};
}

void Assembly::keep(size_t index, Copy copy) {
  ranks_[index] = std::move(copy.rank);
  ranks_[index].source_index = static_cast<uint32_t>(index);
  origins_[index] = std::move(copy.origin);
  progress_[index] = copy.progress;
}

void Assembly::add_host(DecodedFile file) {
  tape::HostFile& contents = file.contents;
  for (const std::string& damage : contents.damage) job.notes.push_back(damage_note(file.part, damage));
  job.damaged = job.damaged || contents.lost_processes;
  if (!contents.facts.kernel.empty())
    job.hosts[contents.host ? contents.host->name : file.part.path.stem().stem().string()] =
        std::move(contents.facts);
  for (Copy& copy : file.copies) {
    const auto [index, is_first] = entry_for(copy);
    RankOrigin& kept = origins_[index];
    if (copy.origin.events_at.file) kept.events_at = copy.origin.events_at;
    if (!is_first && kept.host->now.monotonic_ns > copy.origin.host->now.monotonic_ns) continue;
    if (is_first || !copy.origin.is_death_unseen || copy.progress != progress_[index]) {
      copy.origin.events_at = kept.events_at;
      keep(index, std::move(copy));
    } else if (Rank& rank = ranks_[index]; !rank.end.is_dead) {
      // The earlier copy says more, and lacks only the death.
      kept.later_fate = std::make_shared<const tape::Fate>(copy.fate);
      kept.is_death_unseen = true;
      rank.end = std::move(copy.rank.end);
      if (rank.end.kind == EndKind::vanished) rank.end.time = rank.seen;
    }
  }
}

void Assembly::add_process(LoneProcess lone) {
  Copy copy = decode_copy(std::move(lone.process), std::make_shared<const tape::HostView>(lone.host));
  const auto [index, is_first] = entry_for(copy);
  if (!is_first) {
    // The watcher knows more about a process whose end it saw.
    const End& seen = ranks_[index].end;
    if (seen.is_dead && !origins_[index].is_death_unseen && copy.rank.end.is_dead) return;
    if (origins_[index].host->clock.doubt_ns != 0) lone.host.clock = origins_[index].host->clock;
  }
  copy.rank.host = decode_host(lone.host);
  copy.origin.host = std::make_shared<const tape::HostView>(std::move(lone.host));
  copy.origin.events = std::move(lone.events);
  keep(index, std::move(copy));
}

Job Assembly::finish(const tape::FileClock& clock) {
  indices_ = {};
  const bool is_open = job.manifest.status < 0 && !job.manifest.is_snapshot;
  for (Rank& rank : ranks_) {
    const RankOrigin& origin = origins_[rank.source_index];
    const bool heard = is_open && !origin.later_fate && is_heard(*origin.host, clock);
    job.live = job.live || heard;
    rank.is_lost = !origin.host->finished && !heard && !job.manifest.is_snapshot && !rank.end.is_dead;
  }
  align_roughly(ranks_, origins_, job.manifest.clock);
  job.worlds = form_worlds(std::move(ranks_));
  job.source = std::make_shared<const RecordedRanks>(std::move(origins_), symbols_.search());
  for (World& world : job.worlds) {
    note_gaps(job, world);
    if (notes_missing_ranks) note_missing_ranks(job, world, has_trouble_);
  }
  // A bundle has the notes of its recording, some of which have just been made again.
  std::set<std::string> seen;
  std::erase_if(job.notes, [&](const std::string& note) { return !seen.insert(note).second; });
  find_start(job);
  job.manifest.own.insert(job.manifest.own.end(), symbols_.search().own.begin(), symbols_.search().own.end());
  job.symbols_of = [&symbols = symbols_](const tape::Binary& binary) { return symbols.symbols_of(binary); };
  job.frames_at = [&symbols = symbols_, source = job.source](const Rank& rank,
                                                             uint64_t address) -> std::vector<stacks::Frame> {
    const tape::Binary* binary = source->details(rank).binary_at(address);
    if (binary == nullptr) return {{.offset = address, .origin = stacks::Origin::system}};
    return symbols.frames_at(*binary, address);
  };
  return std::move(job);
}

}  // namespace ranktape::job
