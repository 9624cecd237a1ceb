#include "job/load/bundle.h"

#include <fmt/format.h>

#include <set>

#include "base/quantities.h"
#include "base/rank_lists.h"
#include "job/load/launcher_file.h"
#include "tape/io/image.h"
#include "tape/terms/events.h"
#include "tape/terms/system_calls.h"

namespace ranktape::job {
namespace {

constexpr const char* kSymbolsSuffix = ".symbols";
constexpr uint64_t kMostSymbolBytes = 256 << 20;

// Any of these may hold the program's data.
tape::ProcessImages without_memory(const tape::RecordedProcess& process) {
  tape::Tape tape = process.tape;
  tape::ProcessView view = process.view;
  tape.ending_stack.clear();
  tape::Registers& registers = tape.ending.registers;
  const unsigned stack_pointer = tape.ending.stack_pointer_at();
  const uint64_t top = registers.dwarf[stack_pointer];
  registers = {registers.pc, uint64_t{1} << stack_pointer, {}};
  registers.dwarf[stack_pointer] = top;
  for (tape::ThreadView& thread : view.threads)
    thread.arguments.resize(thread.system_call == tape::system_call::kFutex ? 4 : 0);
  return {std::move(view), tape::tables_image(tape).finish(), tape::ending_image(tape)};
}

std::set<uint64_t> sites_of(const tape::Tape& tape, const tape::History& history) {
  std::set<uint64_t> sites{tape.ending.site};
  for (const tape::Thread& one : tape.threads)
    sites.insert({one.call.site, one.second.site, one.polled_probe.site, one.failure.site});
  for (const tape::Request& one : tape.requests) sites.insert(one.operation.site);
  for (const tape::Channel& one : tape.channels)
    if (one.tag != tape::kOtherTags) sites.insert({one.send_site, one.wildcard_site});
  for (const tape::Comm& one : tape.comms) {
    sites.insert(one.site);
    for (const tape::Collective& collective : one.history) sites.insert(collective.site);
  }
  for (const tape::CollectiveCount& one : tape.collective_counts) sites.insert(one.site);
  for (const tape::TypedChannel& one : tape.typed_channels) sites.insert(one.site);
  for (const tape::ObjectCount& one : tape.object_counts) sites.insert(one.site);
  for (const tape::Lock& one : tape.locks) sites.insert(one.site);
  for (const tape::Worker& one : tape.workers) sites.insert(one.life.site);
  for (const tape::Endpoint& one : tape.endpoints) sites.insert({one.life.site, one.end_site, one.post_site});
  for (const tape::Segment& one : tape.segments) sites.insert({one.life.site, one.end_site});
  for (const tape::Mkey& one : tape.mkeys) sites.insert({one.life.site, one.end_site});
  for (const tape::Flush& one : tape.flushes) sites.insert(one.life.site);
  for (const tape::Access& one : tape.accesses) sites.insert(one.site);
  for (const tape::Incident& one : tape.incidents) sites.insert({one.site, one.caller});
  for (const tape::Injection& one : tape.injections) sites.insert(one.site);
  for (const tape::BadCompletion& one : tape.completions)
    sites.insert({one.site, one.posts[0].site, one.posts[1].site, one.posts[2].site});
  for (const tape::EventSource& one : tape.event_sources)
    sites.insert({one.life.site, one.armed.site, one.event.site, one.polled.site, one.received.site});
  for (const tape::UcpRequest& one : tape.ucp_requests) sites.insert({one.life.site, one.progress.site});
  for (const tape::UcpSend& one : tape.ucp_sends) sites.insert(one.site);
  for (const tape::Event& event : history.events) {
    const tape::EventInfo info = tape::info(event.type);
    for (size_t i = 0; i < info.values.size(); i++)
      if (info.values[i].kind == tape::ValueKind::site) sites.insert(event.values[i]);
  }
  sites.erase(0);
  return sites;
}

void look_up_code(const tape::RecordedProcess& process, const tape::History& history,
                  stacks::Symbols& symbols) {
  const RankDetails details = decode_details(process, {});
  const auto look_up = [&](uint64_t address) {
    if (const tape::Binary* binary = details.binary_at(address)) symbols.frames_at(*binary, address);
  };
  std::set<uint64_t> sites = sites_of(process.tape, history);
  for (const tape::SiteTime& time : details.time.sites) sites.insert(time.site);
  for (const uint64_t site : sites)
    for (const uint64_t address : details.path_of(site)) look_up(address - 1);
  for (const tape::RawStack& stack : process.view.stacks) std::ranges::for_each(stack.addresses, look_up);
  std::ranges::for_each(process.view.ending_stack.addresses, look_up);
}

tape::HostView aligned_host(const RecordedRanks& source, const Rank& rank) {
  const RankOrigin& origin = source.origin_of(rank);
  tape::HostView host = *origin.host;
  host.now.realtime_ns += static_cast<uint64_t>(rank.clock_shift);
  host.clock = {0, 1};
  host.finished = host.finished || origin.later_fate;
  return host;
}

// The records are read for one file at a time, so that a large job is never whole in memory.
std::string host_file(const Job& job, const RecordedRanks& source, std::span<const Rank* const> ranks,
                      stacks::Symbols& symbols) {
  std::vector<std::pair<const Rank*, tape::RecordedProcess>> records;
  std::deque<tape::ProcessImages> images;
  std::vector<const tape::ProcessImages*> processes;
  for (const Rank* rank : ranks) {
    std::optional<tape::RecordedProcess> process = source.records_of(*rank);
    if (!process) continue;
    if (rank->unrecorded) process->view.call = rank->unrecorded->call;
    processes.push_back(&images.emplace_back(without_memory(*process)));
    records.emplace_back(rank, std::move(*process));
  }
  tape::HostView host = aligned_host(source, *ranks[0]);
  host.processes = static_cast<uint32_t>(ranks.size());
  const auto facts = job.hosts.find(host.name);
  return tape::encode_host_file(host, facts != job.hosts.end() ? facts->second : tape::HostFacts{}, processes,
                                [&](size_t i) {
                                  tape::History history = source.raw_history(*records[i].first);
                                  look_up_code(records[i].second, history, symbols);
                                  return history;
                                });
}

}  // namespace

void make_bundle(const Job& job, stacks::Symbols& symbols,
                 const std::function<void(const BundleFile&)>& add) {
  Manifest manifest = job.manifest;
  manifest.is_snapshot = job.was_running();
  manifest.is_damaged = job.damaged;
  manifest.notes = job.notes;
  manifest.clock = {0, 1};
  add({kManifestName, manifest_text(manifest),
       manifest.bisection.trials.empty()
           ? "the command line, and how it ended"
           : "the command line, how it ended, and what `ranktape bisect` tried"});
  if (job.launcher)
    add({kLauncherName, launcher_text(*job.launcher),
         "the names and addresses of the processes that held up the launcher"});

  // The ranks that one watcher saw at one moment share a file.
  const auto& source = dynamic_cast<const RecordedRanks&>(*job.source);
  std::map<std::tuple<std::string, uint64_t, uint64_t, bool>, std::vector<const Rank*>> sightings;
  for (const World& world : job.worlds)
    for (const Rank& rank : world.ranks) {
      const tape::HostView host = aligned_host(source, rank);
      sightings[{host.name, host.now.ticks, host.now.realtime_ns, host.finished}].push_back(&rank);
    }
  size_t number = 0;
  for (const auto& [key, ranks] : sightings) {
    std::vector<int32_t> numbers;
    for (const Rank* rank : ranks) numbers.push_back(rank->rank);
    add({fmt::format("host{}{}", number++, tape::kSavedSuffix), host_file(job, source, ranks, symbols),
         fmt::format("{} on {}: calls, events, return addresses, libraries, memory map and settings",
                     ranks_text(numbers), ranks[0]->host->name)});
  }
  std::string file;
  const std::vector<std::string> saved = symbols.saved();
  for (size_t i = 0; i < saved.size(); i++) tape::append_record(file, tape::RecordKind::symbols, i, saved[i]);
  add({std::string("code") + kSymbolsSuffix, file,
       fmt::format("function names, source paths and line numbers from {}", counted(saved.size(), "file"))});
}

void add_bundle(Assembly& assembly, const std::vector<tape::FilePart>& members, stacks::Symbols& symbols,
                const Progress& progress) {
  assembly.add_files(members, {.checks_events = true}, Depth::events, progress);
  uint64_t bytes = 0;
  for (const tape::FilePart& member : members) {
    if (member.path.extension() != kSymbolsSuffix) continue;
    tape::RecordFile file(member);
    try {
      for (std::optional<tape::Record> record; bytes < kMostSymbolBytes && (record = file.next(record));) {
        const std::string plain = file.unpack(*record);
        bytes += plain.size();
        symbols.restore(plain);
      }
    } catch (const std::exception& error) {
      file.damage.emplace_back(error.what());
    }
    if (!file.damage.empty())
      assembly.job.notes.push_back(fmt::format("The bundle's symbols are damaged: {}.", file.damage[0]));
  }
}

}  // namespace ranktape::job
