#include "tape/io/host_file.h"

#include <fmt/format.h>

#include <map>

#include "tape/io/image.h"
#include "tape/io/json.h"

namespace ranktape::tape {

RANKTAPE_JSON(Anchor, ticks, monotonic_ns, realtime_ns)
RANKTAPE_JSON(Binary, path, build_id, file_bytes, file_modified_ns, bias, low, high)
RANKTAPE_JSON(PythonFrame, function, file, line, native)
RANKTAPE_JSON(RawStack, tid, stack_pointer, addresses, truncated, interpreter, python)
RANKTAPE_JSON(ThreadView, tid, name, state, quiet_ns, poll_idle_ns, asleep_ns, processor_share, system_call,
              arguments, mutex_owner, descriptor)
RANKTAPE_JSON(WorkerView, handle, idle_ns)
RANKTAPE_JSON(Fate, dead, replaced, after_stop, died_alone, wait_status, time_ns, oom_kills,
              stuck_in_handler_ns, left_handler)
RANKTAPE_JSON(FileSystem, mount, type, bytes, free_bytes)
RANKTAPE_JSON(FaultFile, system, exists, bytes, modified_ns)
RANKTAPE_JSON(Child, pid, name, state, wait_status)
RANKTAPE_JSON(Surroundings, is_seen, sockets, children, unforked_bytes)
RANKTAPE_JSON(Timing, seconds, in_calls, longest_absence, recent_share, runnable_threads, queued_threads,
              step, series)
RANKTAPE_JSON(SiteTime, site, call, peer, in_calls, last_seen)
RANKTAPE_JSON(TcpTraffic, address, is_local, bytes, segments, round_trip)
RANKTAPE_JSON(TimeDetails, sites, asleep_share, disk_share, queued_share, throttled_share, major_faults,
              processors, idle_processors, tcp)
RANKTAPE_JSON(ProcessView, pid, parent_pid, seen_ns, first_resident_bytes, resident_bytes, stopped_ns,
              threads, all_threads, workers, stacks, stacks_ns, stacks_current, stack_trouble, ending_stack,
              binaries, mapped, fault_file, shared_memory, surroundings, fate, is_unrecorded, is_moving,
              lacks_stack, call, timing, time_details, python_trouble)
RANKTAPE_JSON(HostView, name, watcher_pid, now, processes, request, finished, memory_bytes, period_ns, clock)
RANKTAPE_JSON(Adapter, name, model, firmware, ports)
RANKTAPE_JSON(Interface, name, addresses, mtu, is_running, is_loopback)
RANKTAPE_JSON(PortChange, port, name, before, after)
RANKTAPE_JSON(HostFacts, system, kernel, processor, adapters, shared_memory, mounts, real_names, interfaces,
              port_changes, ptrace_scope)

namespace {

constexpr size_t kEventsPerRecord = 512;

constexpr unsigned bit(RecordKind kind) { return 1U << static_cast<unsigned>(kind); }

// The processes' summaries, each preceded by its length.
std::string summaries_of(std::span<const ProcessImages* const> processes) {
  std::string all;
  for (const ProcessImages* process : processes) {
    Tape tape;
    read_image(process->tables, tape);
    read_image(process->ending, tape);
    const std::string image = summary_image(process->view, std::move(tape));
    const uint64_t length = image.size();
    all.append(reinterpret_cast<const char*>(&length), sizeof length).append(image);
  }
  return all;
}

// Empty if no world has more than `most_whole` ranks, because the full records are then read instead.
std::vector<RecordedProcess> read_summaries(std::string_view all, int32_t most_whole) {
  std::vector<RecordedProcess> processes;
  bool is_large = false;
  for (uint64_t length = 0; all.size() > sizeof length; all.remove_prefix(std::min(all.size(), length))) {
    std::memcpy(&length, all.data(), sizeof length);
    all.remove_prefix(sizeof length);
    RecordedProcess& process = processes.emplace_back(read_summary(all.substr(0, length)));
    process.index = static_cast<uint32_t>(processes.size() - 1);
    is_large =
        is_large || std::max(process.tape.process.mpi_size, process.tape.process.launcher_size) > most_whole;
  }
  if (!is_large) processes.clear();
  processes.shrink_to_fit();
  return processes;
}

struct PartialProcess {
  RecordedProcess process;
  unsigned records = 0;  // a bit per RecordKind

  static bool has_part(const Record& record) {
    return record.kind >= RecordKind::view && record.kind <= RecordKind::ending;
  }
  bool is_whole() const {
    return records == (bit(RecordKind::view) | bit(RecordKind::tables) | bit(RecordKind::ending));
  }
  void add(const Record& record, std::string_view plain) {
    if (record.kind == RecordKind::view) {
      process.view = unpacked(plain).get<ProcessView>();
    } else {
      read_image(plain, process.tape);
    }
    records |= bit(record.kind);
    process.index = record.process;
  }
};

// Says whether `use` took the record's contents.
template <typename Use>
bool with_contents(RecordFile& file, const Record& record, Use use) {
  try {
    use(file.unpack(record));
    return true;
  } catch (const std::exception& error) {
    file.damage.push_back(fmt::format("the record at byte {} is corrupt: {}", record.at, error.what()));
    return false;
  }
}

}  // namespace

std::string encode_host_file(const HostView& host, const HostFacts& facts,
                             std::span<const ProcessImages* const> processes, const HistoryOf& history_of) {
  std::string file;
  append_record(file, RecordKind::host, 0, packed(host));
  append_record(file, RecordKind::facts, 0, packed(facts));
  append_record(file, RecordKind::summaries, 0, summaries_of(processes));
  for (size_t i = 0; i < processes.size(); i++) {
    append_record(file, RecordKind::view, i, packed(processes[i]->view));
    append_record(file, RecordKind::tables, i, processes[i]->tables);
    append_record(file, RecordKind::ending, i, processes[i]->ending);
  }
  for (size_t i = 0; i < processes.size() && history_of; i++) {
    const History history = history_of(i);
    for (std::span rest(history.events); !rest.empty();) {
      const std::span stretch = rest.first(std::min(rest.size(), kEventsPerRecord));
      append_record(file, RecordKind::events, i,
                    Image()
                        .add(SectionKind::history, std::array{history.overwritten})
                        .add(SectionKind::events, stretch)
                        .finish());
      rest = rest.subspan(stretch.size());
    }
  }
  // The host's record is repeated at the end. Either copy will do if the other is damaged, and a missing last
  // copy reveals a file that was truncated between two records.
  append_record(file, RecordKind::host, 1, packed(host));
  return file;
}

HostFile read_host_file(RecordFile& file, const Reading& reading) {
  constexpr size_t kMostDamage = 8;
  HostFile found;
  std::map<uint32_t, PartialProcess> partials;
  bool closed = false;
  for (std::optional<Record> record; !closed && (record = file.next(record));) {
    if (record->kind == RecordKind::events && !reading.checks_events) continue;
    with_contents(file, *record, [&](std::string_view plain) {
      if (record->kind == RecordKind::host) found.host = unpacked(plain).get<HostView>();
      if (record->kind == RecordKind::facts) found.facts = unpacked(plain).get<HostFacts>();
      if (record->kind == RecordKind::summaries && found.host)
        found.processes = read_summaries(plain, reading.most_whole);
      if (PartialProcess::has_part(*record)) partials[record->process].add(*record, plain);
    });
    closed = (record->kind == RecordKind::host && record->process == 1) || !found.processes.empty();
  }
  found.damage = std::move(file.damage);
  found.damage.resize(std::min(found.damage.size(), kMostDamage));
  if (!closed) found.damage.push_back(fmt::format("the file is cut short at byte {}", file.size()));
  for (auto& [index, partial] : partials)
    if (partial.is_whole()) found.processes.push_back(std::move(partial.process));
  found.lost_processes = !found.host || found.processes.size() != found.host->processes;
  return found;
}

std::optional<HostView> read_host_view(RecordFile& file) {
  std::optional<HostView> host;
  if (const std::optional<Record> record = file.next(std::nullopt);
      record && record->kind == RecordKind::host)
    with_contents(file, *record, [&](std::string_view plain) { host = unpacked(plain).get<HostView>(); });
  return host;
}

std::optional<RecordedProcess> read_process(RecordFile& file, uint32_t index) {
  PartialProcess partial;
  for (std::optional<Record> record; !partial.is_whole() && (record = file.next(record));)
    if (record->process == index && PartialProcess::has_part(*record))
      with_contents(file, *record, [&](std::string_view plain) { partial.add(*record, plain); });
  return partial.is_whole() ? std::optional(std::move(partial.process)) : std::nullopt;
}

EventReader::EventReader(FilePart part, uint32_t index) : file_(std::move(part)), index_(index) {}

std::optional<History> EventReader::next() {
  for (std::optional<Record> record = record_; (record = file_.next(record));) {
    const bool is_ours = record->kind == RecordKind::events && record->process == index_;
    if (has_begun_ && !is_ours) break;
    record_ = record;
    has_begun_ = is_ours;
    std::optional<History> history;
    if (is_ours &&
        with_contents(file_, *record, [&](std::string_view plain) { history = read_history(plain); }))
      return history;
  }
  return std::nullopt;
}

}  // namespace ranktape::tape
