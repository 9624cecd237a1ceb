#include "job/model.h"
#include "stacks/binaries.h"

#include <algorithm>
#include <mutex>

namespace ranktape::job {
namespace {

template <typename Entries, typename Test>
auto first_where(const Entries& entries, Test test) -> const typename Entries::value_type* {
  const auto found = std::find_if(entries.begin(), entries.end(), test);
  return found != entries.end() ? &*found : nullptr;
}

size_t unloaded_count(const tape::Tape& tape) {
  return static_cast<size_t>(std::count_if(tape.modules.begin(), tape.modules.end(),
                                           [](const tape::Module& one) { return one.unloaded != 0; }));
}

}  // namespace

const Rank& Rank::whole() const {
  if (likeness.place == 0) return *this;
  static std::mutex mutex;  // the threads of a view share the model
  const std::lock_guard lock(mutex);
  if (!tables_at.file) return *this;
  Rank& self = const_cast<Rank&>(*this);
  tape::RecordFile file(*std::exchange(self.tables_at.file, nullptr));
  std::optional<tape::RecordedProcess> found = tape::read_process(file, tables_at.index);
  if (!found || found->view.pid != view.pid) return *this;
  self.tape.text = std::move(found->tape.text);
  self.tape.modules = std::move(found->tape.modules);
  self.tape.endpoints = std::move(found->tape.endpoints);
  self.tape.segments = std::move(found->tape.segments);
  self.tape.ending_maps = std::move(found->tape.ending_maps);
  self.view.stacks = std::move(found->view.stacks);
  self.view.ending_stack = std::move(found->view.ending_stack);
  self.view.binaries = std::move(found->view.binaries);
  self.view.mapped = std::move(found->view.mapped);
  self.view.fault_file = std::move(found->view.fault_file);
  self.view.shared_memory = std::move(found->view.shared_memory);
  for (tape::ThreadView& thread : self.view.threads)
    for (tape::ThreadView& full : found->view.threads)
      if (full.tid == thread.tid)
        std::tie(thread.name, thread.descriptor) = std::tie(full.name, full.descriptor);
  return *this;
}

uint64_t Rank::time_of_monotonic(uint64_t monotonic_ns) const {
  return host.now.realtime_ns + (monotonic_ns - host.now.monotonic_ns);
}

// All processes of a host use one line through its watcher's latest reading, so their events stay in order.
uint64_t Rank::time_of(uint64_t ticks) const {
  if (tape.process.counts_cycles == 0) return time_of_monotonic(ticks);
  const tape::Anchor& from = tape.process.start;
  if (host.now.ticks <= from.ticks) return from.realtime_ns;
  const double rate = static_cast<double>(host.now.monotonic_ns - from.monotonic_ns) /
                      static_cast<double>(host.now.ticks - from.ticks);
  const double later = static_cast<double>(static_cast<int64_t>(ticks - host.now.ticks)) * rate;
  return host.now.realtime_ns + static_cast<uint64_t>(static_cast<int64_t>(std::clamp(later, -1e18, 1e18)));
}

const tape::Comm* Rank::comm(uint64_t id) const {
  return first_where(tape.comms, [&](const tape::Comm& entry) { return entry.id == id; });
}

const tape::ThreadView* Rank::thread_view(uint64_t tid) const {
  return first_where(view.threads,
                     [&](const auto& entry) { return static_cast<uint64_t>(entry.tid) == tid; });
}

const tape::RawStack* Rank::stack_of(uint64_t tid) const {
  if (!view.stacks_current) return nullptr;
  return first_where(whole().view.stacks,
                     [&](const auto& entry) { return static_cast<uint64_t>(entry.tid) == tid; });
}

const tape::Thread* Rank::main_thread() const {
  const tape::Thread* best = nullptr;
  for (const tape::Thread& thread : tape.threads)
    if (thread.of_runtime == 0 &&
        (best == nullptr || std::pair(thread.inside, thread.left) > std::pair(best->inside, best->left)))
      best = &thread;
  return best;
}

bool Rank::is_runtime_thread(uint64_t tid) const {
  return first_where(tape.threads, [&](const tape::Thread& entry) {
           return entry.tid == tid && entry.of_runtime != 0;
         }) != nullptr;
}

std::span<const tape::Binary> Rank::binaries() const {
  whole();
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (listed_binaries) return *listed_binaries;
  std::vector<tape::Binary> all = stacks::binaries_of(tape, true);
  all.insert(all.end() - static_cast<ptrdiff_t>(unloaded_count(tape)), view.binaries.begin(),
             view.binaries.end());
  return *(listed_binaries = std::make_shared<const std::vector<tape::Binary>>(std::move(all)));
}

std::optional<tape::Binary> Rank::binary_at(uint64_t address) const {
  for (const tape::Module& module : whole().tape.modules)
    if (module.unloaded == 0 && address >= module.low && address < module.high)
      return stacks::binary_of(tape, module);
  const tape::Binary* other = stacks::binary_at(binaries(), address);
  return other != nullptr ? std::optional(*other) : std::nullopt;
}

std::span<const tape::Binary> Rank::unloaded_binaries() const {
  return binaries().last(unloaded_count(whole().tape));
}

std::map<std::string_view, std::string_view> Rank::settings() const {
  std::map<std::string_view, std::string_view> all;
  for (std::string_view rest = text_at(tape.process.environment); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    if (const size_t equals = line.find('='); equals != std::string_view::npos)
      all[line.substr(0, equals)] = line.substr(equals + 1);
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  }
  return all;
}

const Rank* World::find(int32_t rank) const {
  const auto found = std::lower_bound(ranks.begin(), ranks.end(), rank,
                                      [](const Rank& entry, int32_t wanted) { return entry.rank < wanted; });
  return found != ranks.end() && found->rank == rank ? &*found : nullptr;
}

std::vector<int32_t> World::missing() const {
  std::vector<int32_t> absent;
  for (int32_t rank = 0; rank < size; rank++)
    if (find(rank) == nullptr) absent.push_back(rank);
  return absent;
}

bool Job::has_calls() const {
  for (const World& world : worlds)
    for (const Rank& rank : world.ranks)
      if (rank.tape.process.has_called != 0) return true;
  return false;
}

std::vector<stacks::Frame> Job::frames(const Rank& rank, const tape::RawStack& stack) const {
  std::vector<stacks::Frame> all;
  for (const uint64_t address : stack.addresses) {
    for (stacks::Frame& frame : frames_at(rank, address)) {
      // A wrapper stands in for the real function, which may have left by a tail call or have no name.
      if (frame.origin == stacks::Origin::recorder) {
        const bool is_wrapper = frame.function.starts_with("MPI_") || frame.function.starts_with("ucp_") ||
                                frame.function.starts_with("ibv_") || frame.function.starts_with("rdma_") ||
                                frame.function == "shmem_init";
        if (!is_wrapper || (!all.empty() && all.back().function == frame.function)) continue;
        frame = {frame.function, "", 0, frame.module, frame.offset, stacks::Origin::runtime, false};
      }
      all.push_back(std::move(frame));
    }
  }
  return all;
}

const Rank* Peers::of_worker(uint64_t uuid) const {
  if (uuid == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  if (!workers_) {
    auto& all = workers_.emplace();
    for (const World& world : job_.worlds) {
      for (const Rank& rank : world.ranks) {
        for (const tape::Worker& worker : rank.tape.workers) all[worker.uuid] = &rank;
        for (const uint64_t one : rank.endpoint_uuids) all[one] = &rank;
        if (rank.likeness.place != 0) continue;
        for (const tape::Endpoint& endpoint : rank.tape.endpoints) all[endpoint.uuid] = &rank;
      }
    }
  }
  const auto found = workers_->find(uuid);
  return found != workers_->end() ? found->second : nullptr;
}

const Rank* Peers::owner_of_segment(const Rank& mapper, uint64_t identity) const {
  const std::lock_guard lock(mutex_);
  const auto [host, is_new] = segments_.try_emplace(mapper.host.name);
  for (const World& world : is_new ? std::span(job_.worlds) : std::span<const World>()) {
    for (const Rank& rank : world.ranks) {
      if (rank.host.name != mapper.host.name) continue;
      for (const tape::Segment& segment : rank.whole().tape.segments) {
        if (segment.of_peer != 0) continue;
        Owner& owner =
            host->second.try_emplace(segment.identity, Owner{&rank, segment.life.created}).first->second;
        if (segment.life.created < owner.since) owner = {&rank, segment.life.created};
      }
    }
  }
  const auto found = host->second.find(identity);
  return found != host->second.end() ? found->second.rank : nullptr;
}

}  // namespace ranktape::job
