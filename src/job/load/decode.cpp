#include "job/load/decode.h"

#include "stacks/binaries.h"

namespace ranktape::job {
namespace {

std::map<std::string, std::string> settings_in(std::string_view lines) {
  std::map<std::string, std::string> all;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    if (const size_t equals = line.find('='); equals != std::string_view::npos)
      all[std::string(line.substr(0, equals))] = line.substr(equals + 1);
    lines.remove_prefix(std::min(lines.size(), line.size() + 1));
  }
  return all;
}

void decode_binaries(const tape::RecordedProcess& process, const ProcessClock& clock, RankDetails& details) {
  for (const tape::Module& module : process.tape.modules) {
    tape::Binary binary = stacks::binary_of(process.tape, module);
    if (module.unloaded == 0) {
      details.binaries.push_back(std::move(binary));
    } else {
      details.unloaded.push_back({std::move(binary), clock(module.unloaded)});
    }
  }
  details.binaries.insert(details.binaries.end(), process.view.binaries.begin(), process.view.binaries.end());
  std::stable_sort(details.unloaded.begin(), details.unloaded.end(),
                   [](const UnloadedBinary& a, const UnloadedBinary& b) { return a.unloaded > b.unloaded; });
}

// What a damaged file holds need not be a number.
tape::Timing checked(const tape::Timing& timing) {
  constexpr float kMostSeconds = 1e9;
  for (const float value : {timing.seconds, timing.in_calls, timing.longest_absence, timing.recent_share,
                            timing.runnable_threads, timing.queued_threads, timing.step})
    if (!(value >= 0 && value < kMostSeconds)) return {};
  return timing;
}

}  // namespace

// All processes of a host use one line through its watcher's latest reading, so their events stay in order.
ProcessClock::ProcessClock(const tape::Anchor& host_now, const tape::Process& process)
    : ticks_(host_now.ticks),
      monotonic_ns_(host_now.monotonic_ns),
      realtime_ns_(host_now.realtime_ns),
      marks_estimates_(process.marks_estimates != 0) {
  if (process.counts_cycles == 0) return;
  constexpr double kStandstill = 1e-30;  // for a process that was seen only in the moment of its start
  const tape::Anchor& start = process.start;
  const bool has_rate = ticks_ > start.ticks && monotonic_ns_ > start.monotonic_ns;
  ns_per_tick_ = has_rate ? static_cast<double>(monotonic_ns_ - start.monotonic_ns) /
                                static_cast<double>(ticks_ - start.ticks)
                          : kStandstill;
}

ProcessClock ProcessClock::shifted(int64_t by) const {
  ProcessClock clock = *this;
  clock.realtime_ns_ += static_cast<uint64_t>(by);
  return clock;
}

Time ProcessClock::operator()(uint64_t ticks) const {
  if (ticks == 0) return 0;
  if (ns_per_tick_ == 0) return of_monotonic(ticks);
  const double later = static_cast<double>(static_cast<int64_t>(ticks - ticks_)) * ns_per_tick_;
  return realtime_ns_ + static_cast<uint64_t>(static_cast<int64_t>(std::clamp(later, -1e18, 1e18)));
}

Rank decode_rank(const tape::RecordedProcess& process, const ProcessClock& clock) {
  const tape::Process& own = process.tape.process;
  const tape::ProcessView& view = process.view;
  Rank rank{
      .pid = view.pid,
      .parent_pid = view.parent_pid,
      .process_group = own.process_group,
      .numbering = {own.job_key, own.launcher, own.launcher_rank, own.launcher_size, own.mpi_rank,
                    own.mpi_size},
      .fingerprints = {process.fingerprints.place, process.fingerprints.stacks, process.fingerprints.setup},
      .ucx = {own.ucx_major, own.ucx_minor, own.ucx_release},
      .library = own.library,
      .phase = own.phase,
      .has_called = own.has_called != 0,
      .has_standard_abi = own.has_standard_abi != 0,
      .standing = own.standing,
      .is_thread_multiple = own.thread_multiple != 0,
      .has_finalize_callbacks = own.finalize_callbacks != 0,
      .finalizes_at_exit = own.exit_finalizes != 0,
      .started = clock(own.start.ticks),
      .seen = clock.of_monotonic(view.seen_ns),
      .fenced = clock(own.fenced),
      .left_pmix = clock(own.left_pmix),
      .verbs_recovered = clock(own.verbs_recovered),
      .stopped_ns = view.stopped_ns,
      .first_resident_bytes = view.first_resident_bytes,
      .resident_bytes = view.resident_bytes,
      .timing = checked(view.timing),
      .end = decode_end(process, clock),
      .unrecorded_comms = process.tape.lost(tape::Loss::comms),
      .unrecorded_requests = process.tape.lost(tape::Loss::requests),
      .has_all_threads = view.all_threads,
      .has_current_stacks = view.stacks_current,
      .stack_trouble = view.stack_trouble,
      .python_trouble = view.python_trouble};
  for (size_t loss = 0; loss < own.lost.size(); loss++) rank.losses[loss] = own.lost[loss] != 0;
  if (view.is_unrecorded) rank.unrecorded = {view.call, view.is_moving, view.lacks_stack};
  for (const tape::Injection& one : process.tape.injections)
    rank.injections.push_back({clock(one.time), one.count, one.site, TextId{one.rule}, one.call});
  decode_transport(process, clock, rank);
  decode_calls(process, clock, rank);
  return rank;
}

RankDetails decode_details(const tape::RecordedProcess& process, const ProcessClock& clock) {
  const tape::Tape& tape = process.tape;
  const tape::ProcessView& view = process.view;
  RankDetails details{
      .command = std::string(tape.text_at(tape.process.command)),
      .library_version = std::string(tape.text_at(tape.process.library_version)),
      .found_transports = std::string(tape.text_at(tape.process.transports)),
      .settings = settings_in(tape.text_at(tape.process.environment)),
      .limits = {tape.process.stack_limit, tape.process.descriptor_limit, tape.process.locked_limit},
      .texts = tape.text,
      .end_stack = view.ending_stack,
      .maps = stacks::parse_maps(tape.ending_maps),
      .fault_file = view.fault_file,
      .shared_memory = view.shared_memory,
      .surroundings = view.surroundings,
      .time = view.time_details};
  details.confinement.merge(settings_in(tape.text_at(tape.process.confinement)));
  // A rank may be killed while it copies them, and the stack comes last.
  details.are_maps_cut = details.maps.size() < tape.ending.mappings ||
                         (tape.ending.mappings != 0 && tape.ending_maps.find("[stack]") == std::string::npos);
  if (view.stacks_current) {
    details.stacks = view.stacks;
    details.mapped_edges = view.mapped;
  }
  for (const tape::ThreadView& thread : view.threads)
    if (!thread.descriptor.empty()) details.awaited_files[thread.tid] = thread.descriptor;
  decode_call_paths(tape, details);
  decode_binaries(process, clock, details);
  decode_transport(tape, clock, details);
  return details;
}

History decode_history(const tape::History& history, const ProcessClock& clock) {
  History decoded{history.overwritten.count, clock(history.overwritten.whole_from)};
  decoded.events.reserve(history.events.size());
  for (const tape::Event& one : history.events)
    decoded.events.push_back({clock(one.time), one.tid, one.type, one.layer, one.call, one.peer, one.tag,
                              one.values, clock.is_estimate(one.time)});
  return decoded;
}

}  // namespace ranktape::job
