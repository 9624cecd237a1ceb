#include "watch/time_keeper.h"

#include <algorithm>
#include <cmath>

#include "tape/format/clock.h"

namespace ranktape::watch {
namespace {

constexpr size_t kMostSites = 512;
constexpr size_t kLongestSites = 24;
constexpr size_t kLatestSites = 8;
constexpr size_t kMostConnections = 4096;
constexpr size_t kMostAddresses = 32;
constexpr size_t kMostIdleProcessors = 16;
constexpr double kRecentSeconds = 3;
// A crowded host has few looks in those seconds, and their share would be mostly noise.
constexpr double kLeastRecentLooks = 50;
constexpr double kLeastIdleShare = 0.25;

// The program's thread that has made most calls. Null outside the time from MPI_Init to MPI_Finalize.
const tape::Thread* timed_thread(const LiveTape& tape) {
  const tape::Thread* busiest = nullptr;
  for (const tape::Thread& thread : tape.threads())
    if (thread.tid != 0 && thread.of_runtime == 0 &&
        (busiest == nullptr || thread.activity > busiest->activity))
      busiest = &thread;
  return tape.process().phase == tape::Phase::running ? busiest : nullptr;
}

std::vector<tape::TcpTraffic> by_address(const host::Connections& connections) {
  std::map<std::string, tape::TcpTraffic> totals;
  for (const auto& [inode, one] : connections) {
    const auto [known, is_new] = totals.try_emplace(one.address, one);
    if (is_new) continue;
    known->second.bytes += one.bytes;
    known->second.segments += one.segments;
    known->second.round_trip = std::min(known->second.round_trip, one.round_trip);
  }
  std::vector<tape::TcpTraffic> all;
  all.reserve(totals.size());
  for (auto& [address, total] : totals) all.push_back(std::move(total));
  std::ranges::sort(all, std::greater(), &tape::TcpTraffic::segments);
  all.resize(std::min(all.size(), kMostAddresses));
  return all;
}

}  // namespace

void TimeKeeper::look(const LiveTape& tape, uint64_t elapsed_ns) {
  const tape::Thread* thread = timed_thread(tape);
  if (thread == nullptr) return;
  const double seconds = static_cast<double>(elapsed_ns) / kSecond;
  const bool is_inside = tape::load(thread->inside) != 0;
  const tape::Operation call = tape::current_call(*thread, tape.descriptors());
  tid_ = static_cast<int32_t>(thread->tid);
  whole_.seconds += seconds;
  whole_.in_calls += is_inside ? seconds : 0;
  const double recent_seconds = std::max(kRecentSeconds, kLeastRecentLooks * seconds);
  if (seconds > 0)
    recent_share_ += (is_inside - recent_share_) * seconds / std::min(whole_.seconds, recent_seconds);
  const bool has_moved =
      std::exchange(activity_, tape::load(thread->activity)) != tape::load(thread->activity);
  absence_ = (has_moved ? 0 : absence_) + (is_inside ? 0 : seconds);
  longest_absence_ = std::max(longest_absence_, absence_);
  add_to_series(seconds, is_inside);
  add_to_site(call, is_inside ? seconds : 0);
}

void TimeKeeper::add_to_series(double seconds, bool is_inside) {
  constexpr size_t kEntries = std::tuple_size_v<decltype(tape::Timing::series)>;
  while (whole_.seconds >= step_ * kEntries) {
    std::vector<Stretch> halved((series_.size() + 1) / 2);
    for (size_t i = 0; i < series_.size(); i++) {
      halved[i / 2].seconds += series_[i].seconds;
      halved[i / 2].in_calls += series_[i].in_calls;
    }
    series_ = std::move(halved);
    step_ *= 2;
  }
  series_.resize(static_cast<size_t>(whole_.seconds / step_) + 1);
  series_.back().seconds += seconds;
  series_.back().in_calls += is_inside ? seconds : 0;
}

void TimeKeeper::add_to_site(const tape::Operation& call, double seconds_inside) {
  const std::tuple key(call.site, call.call, call.peer);
  if (sites_.size() == kMostSites && !sites_.contains(key))
    sites_.erase(std::ranges::min_element(
        sites_, {}, [](const auto& one) { return std::pair(one.second.in_calls, one.second.seconds); }));
  sites_[key] = {whole_.seconds, sites_[key].in_calls + seconds_inside};
}

void TimeKeeper::note_state(const LiveTape& tape, const host::TaskStatus& status) {
  major_faults_ = status.major_faults;
  const tape::Thread* thread = timed_thread(tape);
  if (thread != nullptr && thread->inside == 0) states_outside_[status.state]++;
}

void TimeKeeper::read_counters(const LiveTape& tape, const HostCounters& host) {
  if (timed_thread(tape) == nullptr) return;
  const int32_t pid = tape.process().pid;
  Reading reading{tape::clock_ns(), host::processor_use(pid), major_faults_, host.idle_ns};
  if (reading.use.processors.empty()) return;
  (first_ ? latest_ : first_) = std::move(reading);
  for (auto& [inode, one] : host::connections_of(pid, host.connections))
    if (connections_.size() < kMostConnections || connections_.contains(inode))
      connections_[inode] = std::move(one);
}

void TimeKeeper::read_binding(const tape::Process& process) {
  if (latest_) return;
  std::vector<int32_t> now = host::processors_of({&process.pid, 1});
  // To learn the topology, MPI_Init binds the rank to each processor in turn.
  if (tape::load(process.phase) == tape::Phase::initializing) {
    now.clear();
    for (size_t bit = 0; bit < 64 * process.processors.size(); bit++)
      if ((process.processors[bit / 64] >> bit % 64 & 1) != 0) now.push_back(static_cast<int32_t>(bit));
  }
  if (!now.empty()) binding_ = std::move(now);
}

void TimeKeeper::describe_counters(tape::Timing& timing, tape::TimeDetails& details) const {
  details.processors = binding_;
  if (!first_ || !latest_) return;
  const Reading& first = *first_;
  const Reading& latest = *latest_;
  const auto rate = [&](uint64_t now, uint64_t before) {
    return static_cast<float>(now - std::min(now, before)) /
           static_cast<float>(latest.time_ns - first.time_ns);
  };
  const auto entry = [](const std::map<int32_t, uint64_t>& all, int32_t key) {
    return all.contains(key) ? all.at(key) : 0;
  };
  timing.queued_threads = rate(latest.use.queued_ns, first.use.queued_ns);
  timing.runnable_threads = timing.queued_threads + rate(latest.use.running_ns, first.use.running_ns);
  details.queued_share =
      rate(entry(latest.use.queued_by_thread, tid_), entry(first.use.queued_by_thread, tid_));
  details.throttled_share = rate(latest.use.throttled_ns, first.use.throttled_ns);
  details.major_faults = rate(latest.major_faults, first.major_faults) * kSecond;
  details.processors = latest.use.processors;
  for (const auto& [processor, idle] : latest.idle_ns)
    if (rate(idle, entry(first.idle_ns, processor)) >= kLeastIdleShare &&
        details.idle_processors.size() < kMostIdleProcessors &&
        !std::ranges::binary_search(details.processors, processor))
      details.idle_processors.push_back(processor);
}

void TimeKeeper::describe(tape::ProcessView& view) const {
  tape::Timing& timing = view.timing = {.seconds = static_cast<float>(whole_.seconds),
                                        .in_calls = static_cast<float>(whole_.in_calls),
                                        .longest_absence = static_cast<float>(longest_absence_),
                                        .recent_share = static_cast<float>(recent_share_),
                                        .step = static_cast<float>(step_)};
  for (size_t i = 0; i < series_.size(); i++)
    timing.series[i] = series_[i].seconds > 0
                           ? static_cast<uint8_t>(std::lround(100 * series_[i].in_calls / series_[i].seconds))
                           : timing.series[std::max<size_t>(i, 1) - 1];

  tape::TimeDetails& details = view.time_details = {.tcp = by_address(connections_)};
  std::vector<tape::SiteTime>& sites = details.sites;
  for (const auto& [key, time] : sites_)
    sites.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), static_cast<float>(time.in_calls),
                     static_cast<float>(time.seconds)});
  std::ranges::sort(sites, std::greater(), &tape::SiteTime::in_calls);
  std::ranges::sort(std::span(sites).subspan(std::min(sites.size(), kLongestSites)), std::greater(),
                    &tape::SiteTime::last_seen);
  sites.resize(std::min(sites.size(), kLongestSites + kLatestSites));

  uint64_t looks = 0;
  for (const auto& [state, count] : states_outside_) looks += count;
  for (const auto& [state, count] : states_outside_)
    if (state == 'S' || state == 'D')
      (state == 'S' ? details.asleep_share : details.disk_share) =
          static_cast<float>(count) / static_cast<float>(looks);
  describe_counters(timing, details);
}

}  // namespace ranktape::watch
