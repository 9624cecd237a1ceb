// poll(), select() and epoll_wait(), where they sleep on a worker or a completion channel.
//
// These are not exported. The program's imports are hooked once it has such a descriptor, so other programs
// never pass through here. A thread can be cancelled in any of them, so no wrapper is noexcept.
#include "preload/os/sleeps.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "preload/hook/imports.h"
#include "preload/ucx/ucx.h"
#include "probe/core/dynamic_section.h"
#include "probe/tables/modules.h"
#include "tape/terms/runtime.h"

namespace ranktape::preload {
namespace {

constexpr size_t kMostDescriptors = 1 << 16;

struct Channels {
  uint64_t open = 0;
  uint64_t* by_descriptor = nullptr;
  int descriptors_used = 0;
  std::array<uint64_t, 64> epoll_data{};  // by which epoll_wait() names each channel
  std::array<tape::EventSource*, 64> workers{};
};
constinit Channels channel_table;

template <typename Visit>
void for_each_channel(uint64_t channels, Visit visit) {
  for (; channels != 0; channels &= channels - 1) visit(static_cast<size_t>(std::countr_zero(channels)));
}

template <typename Visit>
void for_each_worker(uint64_t channels, Visit visit) {
  for_each_channel(channels, [&](size_t index) {
    if (tape::EventSource* worker = channel_table.workers[index]) visit(*worker);
  });
}

void add_channels(int descriptor, uint64_t channels) {
  if (static_cast<size_t>(descriptor) >= kMostDescriptors || channel_table.by_descriptor == nullptr) return;
  __atomic_fetch_or(&channel_table.by_descriptor[descriptor], channels, __ATOMIC_RELAXED);
  for (int used = 0; (used = tape::load(channel_table.descriptors_used)) <= descriptor;)
    probe::claim(channel_table.descriptors_used, used, descriptor + 1);
}

void remove_channels(int descriptor, uint64_t channels) {
  if ((channels_of(descriptor) & channels) != 0)
    __atomic_fetch_and(&channel_table.by_descriptor[descriptor], ~channels, __ATOMIC_RELAXED);
}

void add_to_epoll_set(int descriptor, uint64_t channels, uint64_t data) {
  for_each_channel(channels, [&](size_t index) { channel_table.epoll_data[index] = data; });
  add_channels(descriptor, channels);
}

enum class Timeout : uint8_t { zero, some, none };

Timeout timeout_of(int milliseconds) {
  return milliseconds < 0 ? Timeout::none : milliseconds == 0 ? Timeout::zero : Timeout::some;
}
Timeout timeout_of(const timespec* time) {
  return time == nullptr                       ? Timeout::none
         : (time->tv_sec | time->tv_nsec) == 0 ? Timeout::zero
                                               : Timeout::some;
}
Timeout timeout_of(const timeval* time) {
  return time == nullptr                       ? Timeout::none
         : (time->tv_sec | time->tv_usec) == 0 ? Timeout::zero
                                               : Timeout::some;
}

// A thread that naps between its tests of MPI is waiting for MPI, and the nap must not hide that.
bool is_nap(Timeout timeout) {
  const tape::Thread* thread = probe::this_thread.entry;
  return timeout == Timeout::zero || (timeout == Timeout::some && thread != nullptr &&
                                      !tape::is_transport(probe::current_call(*thread).call) &&
                                      tape::is_poll(tape::role(probe::current_call(*thread).call)));
}

// `sort_out` is given the sleep, to say what has ended it.
template <typename Forward, typename SortOut>
int sleep_on(tape::Call name, uint64_t site, uint64_t channels, Timeout timeout, Forward forward,
             SortOut sort_out) {
  if (channels == 0 || !probe::is_on() || is_nap(timeout)) return forward();
  if (const auto verdict = inject::before(name, site); verdict != inject::Verdict::proceed) [[unlikely]]
    return verdict == inject::Verdict::fail ? (errno = EIO, -1) : 0;
  Sleep sleep(name, site, channels);
  const int ready = sleep.ready = forward();
  if (ready > 0) sort_out(sleep);
  return ready;
}

void note_ready(Sleep& sleep, uint64_t channels) {
  sleep.ready_channels |= channels;
  sleep.has_other_work = sleep.has_other_work || channels == 0;
}

template <typename Forward>
int poll_on(pollfd* first, nfds_t count, Timeout timeout, uint64_t site, Forward forward) {
  const std::span<pollfd> descriptors(first, first != nullptr && count <= kMostDescriptors ? count : 0);
  uint64_t channels = 0;
  for (const pollfd& one : descriptors) channels |= channels_of(one.fd);
  return sleep_on(tape::Call::poll, site, channels, timeout, forward, [&](Sleep& sleep) {
    for (const pollfd& one : descriptors)
      if (one.revents != 0) note_ready(sleep, channels_of(one.fd));
  });
}

// Gives the channels in the set, and how many descriptors stand for them. FD_ISSET would abort past 1,023.
std::pair<uint64_t, int> channels_in(int count, const fd_set* set) {
  std::pair<uint64_t, int> found;
  const auto* words = reinterpret_cast<const uint64_t*>(set);
  for (int one = 0; set != nullptr && one < std::min(count, tape::load(channel_table.descriptors_used));
       one++)
    if (channels_of(one) != 0 && (words[one / 64] >> one % 64 & 1) != 0)
      found = {found.first | channels_of(one), found.second + 1};
  return found;
}

template <typename Forward>
int select_on(int count, const fd_set* readable, Timeout timeout, uint64_t site, Forward forward) {
  return sleep_on(tape::Call::select, site, channels_in(count, readable).first, timeout, forward,
                  [&](Sleep& sleep) {
                    const auto [channels, descriptors] = channels_in(count, readable);
                    sleep.ready_channels = channels;
                    sleep.has_other_work = descriptors < sleep.ready;
                  });
}

template <typename Forward>
int epoll_on(int set, const epoll_event* events, Timeout timeout, uint64_t site, Forward forward) {
  const uint64_t channels = channels_of(set);
  return sleep_on(tape::Call::epoll_wait, site, channels, timeout, forward, [&](Sleep& sleep) {
    for (const epoll_event& event : std::span(events, static_cast<size_t>(sleep.ready))) {
      uint64_t named = 0;
      for_each_channel(channels, [&](size_t index) {
        if (channel_table.epoll_data[index] == event.data.u64) named |= uint64_t{1} << index;
      });
      note_ready(sleep, named);
    }
  });
}

#define REAL_FOR(hook, name) reinterpret_cast<decltype(&(hook))>(RANKTAPE_SYMBOL(name))

int hooked_poll(pollfd* first, nfds_t count, int timeout) {
  return poll_on(first, count, timeout_of(timeout), RANKTAPE_CALLER,
                 [&] { return REAL_FOR(hooked_poll, "poll")(first, count, timeout); });
}

int hooked_ppoll(pollfd* first, nfds_t count, const timespec* timeout, const sigset_t* mask) {
  return poll_on(first, count, timeout_of(timeout), RANKTAPE_CALLER,
                 [&] { return REAL_FOR(hooked_ppoll, "ppoll")(first, count, timeout, mask); });
}

// With _FORTIFY_SOURCE, a program calls these two in place of those above.
int hooked_checked_poll(pollfd* first, nfds_t count, int timeout, size_t bytes) {
  return poll_on(first, std::min(count, bytes / sizeof *first), timeout_of(timeout), RANKTAPE_CALLER,
                 [&] { return REAL_FOR(hooked_checked_poll, "__poll_chk")(first, count, timeout, bytes); });
}

int hooked_checked_ppoll(pollfd* first, nfds_t count, const timespec* timeout, const sigset_t* mask,
                         size_t bytes) {
  return poll_on(first, std::min(count, bytes / sizeof *first), timeout_of(timeout), RANKTAPE_CALLER, [&] {
    return REAL_FOR(hooked_checked_ppoll, "__ppoll_chk")(first, count, timeout, mask, bytes);
  });
}

int hooked_select(int count, fd_set* readable, fd_set* writable, fd_set* failed, timeval* timeout) {
  return select_on(count, readable, timeout_of(timeout), RANKTAPE_CALLER, [&] {
    return REAL_FOR(hooked_select, "select")(count, readable, writable, failed, timeout);
  });
}

int hooked_pselect(int count, fd_set* readable, fd_set* writable, fd_set* failed, const timespec* timeout,
                   const sigset_t* mask) {
  return select_on(count, readable, timeout_of(timeout), RANKTAPE_CALLER, [&] {
    return REAL_FOR(hooked_pselect, "pselect")(count, readable, writable, failed, timeout, mask);
  });
}

int hooked_epoll_wait(int set, epoll_event* events, int room, int timeout) {
  return epoll_on(set, events, timeout_of(timeout), RANKTAPE_CALLER,
                  [&] { return REAL_FOR(hooked_epoll_wait, "epoll_wait")(set, events, room, timeout); });
}

int hooked_epoll_pwait(int set, epoll_event* events, int room, int timeout, const sigset_t* mask) {
  return epoll_on(set, events, timeout_of(timeout), RANKTAPE_CALLER, [&] {
    return REAL_FOR(hooked_epoll_pwait, "epoll_pwait")(set, events, room, timeout, mask);
  });
}

int hooked_epoll_ctl(int set, int operation, int descriptor, epoll_event* event) {
  const int result = REAL_FOR(hooked_epoll_ctl, "epoll_ctl")(set, operation, descriptor, event);
  const uint64_t channels = result == 0 ? channels_of(descriptor) : 0;
  if (channels != 0 && operation == EPOLL_CTL_DEL) remove_channels(set, channels);
  if (channels != 0 && operation != EPOLL_CTL_DEL) add_to_epoll_set(set, channels, event->data.u64);
  return result;
}

#undef REAL_FOR

constinit std::array sleep_hooks = {RANKTAPE_IMPORT_HOOK("poll", hooked_poll),
                                    RANKTAPE_IMPORT_HOOK("ppoll", hooked_ppoll),
                                    RANKTAPE_IMPORT_HOOK("__poll_chk", hooked_checked_poll),
                                    RANKTAPE_IMPORT_HOOK("__ppoll_chk", hooked_checked_ppoll),
                                    RANKTAPE_IMPORT_HOOK("select", hooked_select),
                                    RANKTAPE_IMPORT_HOOK("pselect", hooked_pselect),
                                    RANKTAPE_IMPORT_HOOK("epoll_wait", hooked_epoll_wait),
                                    RANKTAPE_IMPORT_HOOK("epoll_pwait", hooked_epoll_pwait),
                                    RANKTAPE_IMPORT_HOOK("epoll_ctl", hooked_epoll_ctl)};

void hook_sleeps_of(const dl_phdr_info& module) {
  if (tape::is_runtime_library(module.dlpi_name)) return;
  probe::DynamicSection(module).for_each_import([&](std::string_view name, void*& slot) {
    if (ImportHook* hook = find_libc_hook(name, sleep_hooks);
        hook != nullptr && leads_to_real(slot, *hook, module))
      probe::replace_import(module, slot, hook->replacement());
  });
}

void hook_sleeps() {
  static constinit uint64_t hooked_up_to = 0;
  static constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  // Waiting could deadlock with a thread that holds the loader's lock, and the other thread does the work.
  if (pthread_mutex_trylock(&mutex) != 0) return;
  if (const uint64_t loaded = probe::modules_ever_loaded(); loaded != std::exchange(hooked_up_to, loaded))
    probe::for_each_relocated_module(hook_sleeps_of);
  pthread_mutex_unlock(&mutex);
}

}  // namespace

uint64_t open_channel(tape::EventSource* worker) {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { channel_table.by_descriptor = probe::reserve<uint64_t>(kMostDescriptors); });
  for (;;) {
    const uint64_t open = tape::load(channel_table.open);
    const uint64_t lowest_free = ~open & (open + 1);
    if (!probe::claim(channel_table.open, open, open | lowest_free)) continue;
    for_each_channel(lowest_free, [&](size_t index) { channel_table.workers[index] = worker; });
    return lowest_free;
  }
}

void close_channel(uint64_t channel) {
  for_each_channel(channel, [](size_t index) { channel_table.workers[index] = nullptr; });
  forget_descriptors(channel);
  __atomic_fetch_and(&channel_table.open, ~channel, __ATOMIC_RELEASE);
}

void forget_descriptors(uint64_t channel) {
  for (int one = 0; one < tape::load(channel_table.descriptors_used); one++) remove_channels(one, channel);
}

uint64_t channels_of(int descriptor) {
  return descriptor >= 0 && descriptor < tape::load(channel_table.descriptors_used)
             ? tape::load(channel_table.by_descriptor[descriptor])
             : 0;
}

void watch_descriptor(int descriptor, uint64_t channel) {
  // Some programs ask for the descriptor before every sleep.
  if (channels_of(descriptor) == channel) return;
  const probe::KeepErrno keep_errno;
  remove_channels(descriptor, ~channel);  // its number was that of an epoll set, which has been closed
  add_channels(descriptor, channel);
  hook_sleeps();
}

void watch_epoll_set(int descriptor, uint64_t channel, uint64_t data) {
  const probe::KeepErrno keep_errno;
  add_to_epoll_set(descriptor, channel, data);
  hook_sleeps();
}

Sleep::Sleep(tape::Call call, uint64_t site, uint64_t channels)
    : thread_(probe::recorded_thread()), channels_(channels) {
  if (thread_ != nullptr && is_nested(this)) thread_ = nullptr;
  if (thread_ == nullptr) return;
  for_each_worker(channels, [](tape::EventSource& worker) {
    __atomic_add_fetch(&worker.sleepers, 1, __ATOMIC_SEQ_CST);
    review_requests(worker);
  });
  if (!tape::is_poll(tape::role(probe::current_call(*thread_).call))) advance(*thread_);
  open_call(*thread_, call, site).buffer = channels;
  probe::emit(
      {.type = tape::EventType::sleep_begin, .layer = tape::layer_of(call), .call = call, .values = {site}});
}

Sleep::~Sleep() {
  if (thread_ == nullptr || !probe::is_on()) return;
  const tape::Call call = thread_->call.call;
  probe::emit({.type = tape::EventType::sleep_end,
               .layer = tape::layer_of(call),
               .call = call,
               .values = {static_cast<uint64_t>(std::max(ready, 0))}});
  for_each_worker(channels_, [&](tape::EventSource& worker) {
    __atomic_sub_fetch(&worker.sleepers, 1, __ATOMIC_RELAXED);
    if ((worker.channel & ready_channels) == 0) return;
    count_idle_wake(worker);
    has_other_work = std::exchange(worker.is_signalled, 0) != 0 || has_other_work;
  });
  thread_->polls++;
  if (has_other_work) advance(*thread_);
  close_call(*thread_);
}

}  // namespace ranktape::preload
