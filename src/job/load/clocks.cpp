#include "job/load/clocks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantities.h"
#include "job/model/events.h"

namespace ranktape::job {
namespace {

// A smaller difference is more likely an error of the measurement than of a clock that NTP keeps.
constexpr int64_t kLeastFileSkew = 10 * kMillisecond;
constexpr int64_t kLeastStartSkew = 200 * kMillisecond;
constexpr size_t kOpenCollectives = 1024;

int64_t difference(uint64_t a, uint64_t b) {
  return std::clamp<int64_t>(static_cast<int64_t>(a - b), INT64_MIN >> 12, INT64_MAX >> 12);
}

std::optional<uint64_t> end_of_start(const Rank& rank) {
  const Comm* world = rank.comm(tape::kWorldComm);
  return world != nullptr ? std::optional(world->created) : std::nullopt;
}

// The least time that anything took from one host to another, as their clocks have it.
class Delays {
 public:
  explicit Delays(const Job& job) : job_(job) {
    std::vector<const Rank*> ranks;
    for (const World& world : job.worlds) {
      for (const Rank& rank : world.ranks) {
        hosts.try_emplace(rank.host->name, hosts.size());
        ranks.push_back(&rank);
      }
    }
    if (hosts.size() < 2) return;
    for (EventStream stream(job, ranks); const std::optional<EventStream::Entry> entry = stream.next();) {
      add_message(*entry);
      add_collective(*entry);
    }
    while (!gatherings_.empty()) close_oldest();
  }

  std::map<std::string, size_t> hosts;
  std::map<std::pair<size_t, size_t>, int64_t> least;

 private:
  using Key = std::tuple<uint64_t, uint64_t, int32_t>;  // order, communicator and world
  struct Stay {
    uint64_t last_entry = 0;
    uint64_t first_exit = UINT64_MAX;
  };

  void add(size_t from, uint64_t sent, size_t to, uint64_t arrived) {
    if (from == to || sent == 0 || arrived == UINT64_MAX) return;
    int64_t& delay = least.try_emplace({from, to}, INT64_MAX).first->second;
    delay = std::min(delay, difference(arrived, sent));
  }

  void add_message(const EventStream::Entry& entry) {
    if (entry.event->is_time_estimated) return;
    const std::optional<MessageEnd> end = message_end(*entry.rank, *entry.event);
    const Rank* peer =
        end ? job_.worlds[static_cast<size_t>(entry.rank->world)].find(entry.event->peer) : nullptr;
    if (peer == nullptr || peer->host->name == entry.rank->host->name) return;
    const auto [other, is_first] = halves_.try_emplace(end->key, entry.time);
    if (is_first) return;
    const size_t here = hosts[entry.rank->host->name];
    const size_t there = hosts[peer->host->name];
    end->is_send ? add(here, entry.time, there, other->second) : add(there, other->second, here, entry.time);
    halves_.erase(other);
  }

  // Nobody leaves a barrier, or a reduction to all, before everybody has entered it.
  void add_collective(const EventStream::Entry& entry) {
    const Event& event = *entry.event;
    if (!tape::has_trait(event.call, tape::kSynchronizes)) return;
    const size_t host = hosts[entry.rank->host->name];
    const std::pair thread(entry.rank, event.tid);
    if (event.type == tape::EventType::call_begin) {
      const Comm* comm = entry.rank->comm(event.values[0]);
      if (event.values[1] == 0 || comm == nullptr || comm->remote.size != 0 || !comm->is_sure()) return;
      const Key key = inside_[thread] = {event.values[2], event.values[0], entry.rank->world};
      Stay& stay = gatherings_[key][host];
      stay.last_entry = std::max(stay.last_entry, entry.time);
      if (gatherings_.size() > kOpenCollectives) close_oldest();
    } else if (const auto entered = inside_.extract(thread)) {
      if (const auto found = gatherings_.find(entered.mapped()); found != gatherings_.end())
        found->second[host].first_exit = std::min(found->second[host].first_exit, entry.time);
    }
  }

  void close_oldest() {
    const auto gathering = gatherings_.extract(gatherings_.begin());
    const auto& [hub, there] = *gathering.mapped().begin();
    for (const auto& [host, stay] : gathering.mapped()) {
      add(host, stay.last_entry, hub, there.first_exit);
      add(hub, there.last_entry, host, stay.first_exit);
    }
  }

  const Job& job_;
  std::map<MessageEnd::Key, uint64_t> halves_;
  std::map<Key, std::map<size_t, Stay>> gatherings_;
  std::map<std::pair<const Rank*, int32_t>, Key> inside_;
};

struct Alignment {
  std::vector<int64_t> shifts;
  std::vector<int64_t> doubts;  // negative where no round trip ties a host to the first
};

// Spreads from the first host along round trips. A clock that they allow is left alone.
Alignment along_round_trips(const Delays& delays) {
  Alignment found{std::vector<int64_t>(delays.hosts.size()), std::vector<int64_t>(delays.hosts.size(), -1)};
  found.doubts[0] = 0;
  for (std::deque<size_t> known{0}; !known.empty(); known.pop_front()) {
    const size_t from = known.front();
    for (auto out = delays.least.lower_bound({from, 0});
         out != delays.least.end() && out->first.first == from; ++out) {
      const size_t to = out->first.second;
      const auto back = delays.least.find({to, from});
      if (back == delays.least.end() || found.doubts[to] >= 0) continue;
      const int64_t low = found.shifts[from] - out->second;
      const int64_t high = found.shifts[from] + back->second;
      found.shifts[to] = low <= 0 && high >= 0 ? 0 : (low + high) / 2;
      found.doubts[to] =
          found.doubts[from] + std::max(std::abs(found.shifts[to] - low), std::abs(high - found.shifts[to]));
      known.push_back(to);
    }
  }
  return found;
}

// Gives by how much an arrival still precedes its sending, as it can where clocks run at different rates.
int64_t settle(const Delays& delays, std::vector<int64_t>& shifts) {
  std::vector<int64_t> moved = shifts;
  int64_t first_worst = 0;
  for (size_t round = 0; round <= shifts.size(); round++) {
    int64_t worst = 0;
    for (const auto& [pair, delay] : delays.least) {
      const int64_t early = moved[pair.first] - delay - moved[pair.second];
      if (early > 0) moved[pair.second] += early;
      worst = std::max(worst, early);
    }
    if (worst == 0) return shifts = moved, 0;
    if (round == 0) first_worst = worst;
  }
  return first_worst;
}

}  // namespace

void align_roughly(std::vector<Rank>& processes, const std::deque<RankOrigin>& origins,
                   const tape::FileClock& monitor) {
  std::map<uint64_t, uint64_t> starts;  // by job key
  std::map<std::string, int64_t> unshared;
  for (const bool is_shared : {true, false}) {
    for (Rank& rank : processes) {
      const tape::FileClock& clock = origins[rank.source_index].host->clock;
      if ((clock.doubt_ns != 0) != is_shared) continue;
      const int64_t skew =
          difference(static_cast<uint64_t>(clock.ahead_ns), static_cast<uint64_t>(monitor.ahead_ns));
      if (is_shared && std::abs(skew) > kLeastFileSkew + difference(clock.doubt_ns + monitor.doubt_ns, 0))
        rank.shift_clock(skew);
      const std::optional<uint64_t> start = end_of_start(rank);
      if (!start) continue;
      const int64_t late =
          difference(starts.try_emplace(rank.numbering.job_key, *start).first->second, *start);
      if (!is_shared)
        unshared.try_emplace(rank.host->name,
                             std::abs(late) > kLeastStartSkew && rank.numbering.job_key != 0 ? late : 0);
    }
  }
  for (Rank& rank : processes)
    if (const auto found = unshared.find(rank.host->name);
        found != unshared.end() && origins[rank.source_index].host->clock.doubt_ns == 0)
      rank.shift_clock(found->second);
}

std::optional<std::string> align_by_causality(Job& job) {
  const Delays delays(job);
  if (delays.hosts.size() < 2) return std::nullopt;
  Alignment found = along_round_trips(delays);
  const int64_t early = settle(delays, found.shifts);
  for (World& world : job.worlds)
    for (Rank& rank : world.ranks) rank.shift_clock(found.shifts[delays.hosts.at(rank.host->name)]);
  find_start(job);

  const auto loose = static_cast<size_t>(std::count(found.doubts.begin(), found.doubts.end(), -1));
  const auto doubt = static_cast<uint64_t>(*std::max_element(found.doubts.begin(), found.doubts.end()));
  std::string text =
      loose + 1 == delays.hosts.size()
          ? fmt::format(
                "No recorded round trip ties the hosts' clocks together, so they are good only to about {}.",
                duration_text(kClockDoubt))
          : fmt::format("The clocks of {} were aligned by their messages, to within {}.",
                        counted(delays.hosts.size() - loose, "host"), duration_text(doubt + 999));
  if (loose != 0 && loose + 1 != delays.hosts.size())
    text += fmt::format(" Those of {} more are good only to about {}.", loose, duration_text(kClockDoubt));
  if (early != 0)
    text += fmt::format(" They also drift, so a message may seem to arrive up to {} early.",
                        duration_text(static_cast<uint64_t>(early) + 999));
  return text;
}

void find_start(Job& job) {
  job.start = UINT64_MAX;
  for (const World& world : job.worlds)
    for (const Rank& rank : world.ranks) job.start = std::min(job.start, rank.started);
}

}  // namespace ranktape::job
