#include "inject/faults.h"

#include <pthread.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "probe/core/events.h"
#include "probe/core/system.h"
#include "probe/tables/transport.h"

namespace ranktape::inject {

constinit bool is_armed = false;

namespace {

using probe::recorder;

constexpr uint64_t kUsualDelay = 10 * kMillisecond;

struct Armed {
  Rule rule;
  uint64_t calls = 0;
  uint64_t fired = 0;
};

struct Region {
  uint64_t handle;
  uint64_t owner;
  Revoker revoke;
};

constinit std::array<char, 4096> texts{};
constinit std::array<Armed, kMostRules> rules{};
constinit size_t rule_count = 0;
constinit uint64_t run_seed = 1;
constinit std::string_view bad_rule;

constinit pthread_mutex_t region_mutex = PTHREAD_MUTEX_INITIALIZER;
constinit std::array<Region, 64> regions{};  // the latest last
constinit std::array<uint64_t, 64> revoked{};

constinit uint64_t starved_worker = 0;
constinit uint64_t starved_until = 0;

int32_t own_rank() {
  const tape::Process& process = *recorder.tape.process;
  return process.mpi_rank >= 0 ? process.mpi_rank : std::max(process.launcher_rank, 0);
}

// The same seed picks the same calls, whatever the timing.
bool is_due(Armed& armed, size_t index) {
  const Rule& rule = armed.rule;
  if (rule.rank.value_or(own_rank()) != own_rank()) return false;
  const uint64_t number = __atomic_add_fetch(&armed.calls, 1, __ATOMIC_RELAXED);
  const uint64_t seed = rule.seed.value_or(1) + run_seed - 1;
  const uint64_t draw =
      mix(mix(mix(mix(0, seed), static_cast<uint64_t>(own_rank()) * kMostRules + index), number), 0);
  return number > rule.after && tape::load(armed.fired) < rule.times &&
         static_cast<double>(draw >> 11) < rule.probability * 0x1p53;
}

void note(Armed& armed, size_t index, tape::Call call, uint64_t site) {
  tape::Injection& entry = recorder.tape.injections[index];
  const uint64_t count = __atomic_add_fetch(&armed.fired, 1, __ATOMIC_RELAXED);
  if (count == 1) probe::publish(entry, {probe::now(), 0, site, probe::add_text(armed.rule.text), call, 0});
  tape::store(entry.count, count);
  const tape::Event event{.type = tape::EventType::fault_inject,
                          .layer = tape::layer_of(call),
                          .call = call,
                          .values = {entry.rule, site}};
  count == 1 ? probe::emit_rare(event) : probe::emit(event);
}

void sleep_for(uint64_t ns) {
  if (ns == 0) return;
  const timespec until = tape::to_timespec(tape::clock_ns() + ns);
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr) == EINTR) continue;
}

bool is_own_segment(const struct stat& file) {
  const auto is_it = [&](const tape::Segment& one) {
    return one.identity == mix(file.st_dev, file.st_ino) && one.life.ended == 0 && one.of_peer == 0;
  };
  return S_ISREG(file.st_mode) &&
         std::any_of(recorder.tape.segments.begin(), recorder.tape.segments.end(), is_it);
}

// Finds the rank's own segments among its open descriptors, or else by name in /dev/shm. Calls `act` before
// the first one is truncated.
template <typename Act>
void truncate_segments(Act act) {
  bool has_acted = false;
  const auto cut = [&](int file) {
    if (struct stat status{}; fstat(file, &status) != 0 || !is_own_segment(status)) return;
    if (!std::exchange(has_acted, true)) act();
    [[maybe_unused]] const int ignored = ftruncate(file, 0);
  };
  if (const int directory = probe::open_raw("/proc/self/fd", O_RDONLY | O_DIRECTORY); directory >= 0) {
    probe::for_each_name(directory,
                         [&](const char* name) { cut(static_cast<int>(strtol(name, nullptr, 10))); });
    probe::close_raw(directory);
  }
  for (const tape::Segment& segment : recorder.tape.segments) {
    if (has_acted || segment.life.created == 0 || segment.life.ended != 0 || segment.of_peer != 0) continue;
    std::array<char, 64> path;
    probe::format_into(path, "/dev/shm/%s", segment.name.data());
    const int file = probe::open_raw(path.data(), O_RDWR | O_NOFOLLOW | O_NONBLOCK);
    cut(file);
    probe::close_raw(file);
  }
}

Region take_latest_region() {
  pthread_mutex_lock(&region_mutex);
  const auto latest =
      std::find_if(regions.rbegin(), regions.rend(), [](const Region& one) { return one.handle != 0; });
  const Region region = latest != regions.rend() ? std::exchange(*latest, {}) : Region{};
  pthread_mutex_unlock(&region_mutex);
  return region;
}

// This is usually the worker of the newest window.
uint64_t newest_worker() {
  const tape::Worker* newest = nullptr;
  for (const tape::Worker& worker : recorder.tape.workers)
    if (worker.life.created != 0 && worker.life.ended == 0 &&
        (newest == nullptr || worker.life.created > newest->life.created))
      newest = &worker;
  return newest != nullptr ? newest->handle : 0;
}

// A rule that finds nothing to act on has not fired.
template <typename Note>
Verdict act(const Rule& rule, uint64_t site, uint64_t worker, Note note_it) {
  if (rule.action < Action::truncate) note_it();
  switch (rule.action) {
    case Action::delay: sleep_for(rule.duration_ns.value_or(kUsualDelay)); break;
    case Action::stall:
      for (;;) sleep_for(3600 * kSecond);
    case Action::skip: return Verdict::skip;
    case Action::fail: return Verdict::fail;
    case Action::kill: kill(getpid(), SIGKILL); break;
    case Action::segv: {
      volatile char* volatile nowhere = nullptr;
      *nowhere = 0;
      break;
    }
    case Action::truncate: truncate_segments(note_it); break;
    case Action::revoke:
      if (const Region region = take_latest_region(); region.handle != 0) {
        note_it();
        region.revoke(region.handle, region.owner, site);
        for (uint64_t& slot : revoked)
          if (probe::claim<uint64_t>(slot, 0, region.handle)) break;
      }
      break;
    case Action::starve:
      if (const uint64_t target = worker != 0 ? worker : newest_worker(); target != 0) {
        note_it();
        tape::store(starved_until, rule.duration_ns ? tape::clock_ns() + *rule.duration_ns : UINT64_MAX);
        tape::store(starved_worker, target);
      }
  }
  return Verdict::proceed;
}

void refuse_rules() {
  is_armed = false;
  if (own_rank() != 0) return;
  std::array<char, 256> line;
  probe::format_into(
      line,
      "ranktape: %s has a rule that is not valid, so nothing is injected. `ranktape run --inject` says why\n",
      tape::kInjectVariable);
  probe::write_text(STDERR_FILENO, line.data());
}

}  // namespace

void arm() {
  const char* given = getenv(tape::kInjectVariable);
  if (given == nullptr) return;
  probe::copy_text(texts, given);
  if (const char* seed = getenv(tape::kSeedVariable); seed != nullptr)
    for (run_seed = 0; *seed >= '0' && *seed <= '9'; seed++)
      run_seed = run_seed * 10 + static_cast<uint64_t>(*seed - '0');
  std::string_view list = texts.data();
  for (std::string_view text; !(text = take_rule(list)).empty(); is_armed = true)
    if (rule_count == rules.size() || parse_rule(text, rules[rule_count++].rule)) bad_rule = text;
}

Verdict consult(tape::Call call, Object object, uint64_t site, uint64_t worker) {
  const probe::KeepErrno keep_errno;
  const tape::Thread* thread = probe::recorded_thread();
  if (thread == nullptr || !probe::is_on()) return Verdict::proceed;
  if (!bad_rule.empty()) return refuse_rules(), Verdict::proceed;
  // A rule counts each call once, although it may pass through several wrappers, and a flush through several
  // layers.
  const tape::Call outer = thread->inside != 0 ? probe::current_call(*thread).call : tape::Call::none;
  if (call != tape::Call::none && call == outer) return Verdict::proceed;
  if (object == object_of(outer)) object = Object::none;
  site = probe::begin_life(site).site;

  Verdict verdict = Verdict::proceed;
  for (size_t i = 0; i < rule_count; i++) {
    const Rule& rule = rules[i].rule;
    if ((rule.call != tape::Call::none ? rule.call == call : rule.object == object) && is_due(rules[i], i))
      verdict = std::max(verdict, act(rule, site, worker, [&] { note(rules[i], i, call, site); }));
  }
  return verdict;
}

bool may_revoke() {
  return std::ranges::any_of(std::span(rules).first(rule_count),
                             [](const Armed& one) { return one.rule.action == Action::revoke; });
}

void offer_region(uint64_t handle, uint64_t owner, Revoker revoke) {
  if (!is_armed) return;
  take_revoked(handle);  // the handle is in use again
  pthread_mutex_lock(&region_mutex);
  Region* gap =
      std::find_if(regions.begin(), regions.end(), [](const Region& one) { return one.handle == 0; });
  if (gap == regions.end()) gap = regions.begin();
  *std::move(gap + 1, regions.end(), gap) = {handle, owner, revoke};
  pthread_mutex_unlock(&region_mutex);
}

bool take_revoked(uint64_t handle) {
  if (!is_armed || handle == 0) return false;
  pthread_mutex_lock(&region_mutex);
  for (Region& region : regions)
    if (region.handle == handle) region = {};
  pthread_mutex_unlock(&region_mutex);
  return std::any_of(revoked.begin(), revoked.end(),
                     [&](uint64_t& slot) { return probe::claim<uint64_t>(slot, handle, 0); });
}

bool is_starved(uint64_t worker) {
  return tape::load(starved_worker) == worker && tape::clock_ns() < tape::load(starved_until);
}

}  // namespace ranktape::inject
