// The workers that the program made itself: progressing them, arming them, and sleeping on them.
#include "preload/ucx/ucx.h"
#include "probe/tables/modules.h"

using namespace ranktape;
using namespace ranktape::preload;
using ranktape::probe::this_thread;
using ranktape::probe::transport;
using ranktape::tape::Call;
using ranktape::tape::EventType;

namespace {

// A thread that has progressed workers this often, with no result and no other call, is waiting.
constexpr uint32_t kSpinning = 8;

// The thread's counters after its last progress, which tell whether it has made another call since.
struct Spin {
  uint64_t activity;
  uint64_t polls;
  uint32_t length;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Spin spin{};

bool goes_on_spinning(const tape::Thread& thread) {
  const bool goes_on = thread.activity == spin.activity && thread.polls == spin.polls + 1;
  spin = {thread.activity, thread.polls, goes_on ? std::min(spin.length + 1, kSpinning) : 0};
  return spin.length == kSpinning;
}

// A thread that waits for a flush stays in that call, which says more.
void show_spinning(tape::Thread& thread, const tape::EventSource& source, Call call, uint64_t site) {
  if (probe::current_call(thread).call != call) {
    if (!transport.flushes.empty()) return;
    open_call(thread, call, site);
    close_call(thread);
  }
  thread.call.buffer |= source.channel;
}

}  // namespace

void preload::note_own_worker(ucp_worker_h worker, const ucp_worker_params_t& params, uint64_t site) {
  const probe::KeepErrno keep_errno;
  tape::EventSource* source =
      probe::is_runtime_code(site) ? nullptr : transport.event_sources.add(word(worker));
  if (source == nullptr) return;
  const uint64_t channel = open_channel(source);
  if (channel == 0) return transport.event_sources.release(word(worker));
  probe::publish(*source, {.life = probe::begin_life(site), .handle = word(worker), .channel = channel});
  if ((params.field_mask & UCP_WORKER_PARAM_FIELD_EVENT_FD) != 0)
    watch_epoll_set(params.event_fd, channel,
                    (params.field_mask & UCP_WORKER_PARAM_FIELD_USER_DATA) != 0 ? word(params.user_data) : 0);
}

void preload::end_own_worker(ucp_worker_h worker) {
  if (own_worker(word(worker)) == nullptr) return;
  const tape::EventSource source = probe::end_object(transport.event_sources, word(worker));
  end_requests_of(source);
  close_channel(source.channel);
}

unsigned preload::progress_own_worker(tape::EventSource& source, uint64_t site) {
  RETURN_IF_INJECTED(unsigned, Call::ucp_worker_progress, site, source.handle);
  source.idle_wakes = 0;
  const unsigned found = FORWARD(ucp_worker_progress, reinterpret_cast<ucp_worker_h>(source.handle));
  tape::Thread* thread = this_thread.outer_frame == 0 ? probe::recorded_thread() : nullptr;
  if (found != 0) {
    source.event = step_at(site);
    source.is_changed = 1;
    // A thread that sleeps on the worker will not look at its requests again.
    if (tape::load(source.sleepers) != 0) review_requests(source);
    if (thread != nullptr) advance(*thread);
  } else if (thread != nullptr && goes_on_spinning(*thread)) {
    review_worker(source);
    show_spinning(*thread, source, Call::ucp_worker_progress, site);
  }
  return found;
}

ucs_status_t ucp_worker_get_efd(ucp_worker_h worker, int* fd) {
  const ucs_status_t status = FORWARD(ucp_worker_get_efd, worker, fd);
  if (const tape::EventSource* source = status == UCS_OK ? own_worker(word(worker)) : nullptr)
    watch_descriptor(*fd, source->channel);
  return status;
}

// This is no activity of the thread's, because a loop that arms, sleeps and times out does not get anywhere.
ucs_status_t ucp_worker_arm(ucp_worker_h worker) {
  RETURN_IF_INJECTED(ucs_status_t, Call::ucp_worker_arm, RANKTAPE_CALLER, word(worker));
  const ucs_status_t status = FORWARD(ucp_worker_arm, worker);
  tape::EventSource* source = own_worker(word(worker));
  if (source == nullptr || (status != UCS_OK && status != UCS_ERR_BUSY)) return status;
  const tape::Arming arming = status == UCS_OK ? tape::Arming::armed : tape::Arming::busy;
  const bool is_repeat = arming == tape::Arming::busy && source->arming == arming;
  // ucp_worker_wait() arms the worker itself.
  source->armed = step_at(probe::begin_life(RANKTAPE_CALLER, tape::Layer::ucp, 1).site);
  source->arming = arming;
  source->arms++;
  if (!is_repeat)
    probe::emit({.time = source->armed.time,
                 .type = EventType::worker_arm,
                 .layer = tape::Layer::ucp,
                 .values = {word(worker), value(status), source->armed.site}});
  review_worker(*source);
  tape::Thread* thread = is_repeat && this_thread.outer_frame == 0 ? probe::recorded_thread() : nullptr;
  if (thread != nullptr && count_idle_wake(*source) >= kSpinning) {
    thread->polls++;
    show_spinning(*thread, *source, Call::ucp_worker_arm, RANKTAPE_CALLER);
  }
  return status;
}

ucs_status_t ucp_worker_wait(ucp_worker_h worker) {
  const tape::EventSource* source = own_worker(word(worker));
  if (source == nullptr) return FORWARD(ucp_worker_wait, worker);
  RETURN_IF_INJECTED(ucs_status_t, Call::ucp_worker_wait, RANKTAPE_CALLER, word(worker));
  Sleep sleep(Call::ucp_worker_wait, RANKTAPE_CALLER, source->channel);
  const ucs_status_t status = FORWARD(ucp_worker_wait, worker);
  sleep.ready = status == UCS_OK ? 1 : 0;
  sleep.ready_channels = status == UCS_OK ? source->channel : 0;
  return status;
}

// A program may call this from a signal handler.
ucs_status_t ucp_worker_signal(ucp_worker_h worker) {
  if (tape::EventSource* source = own_worker(word(worker))) {
    source->is_signalled = 1;
    probe::emit_shared(probe::recorder.tape.shared_ring,
                       probe::packed({.type = EventType::worker_signal,
                                      .layer = tape::Layer::ucp,
                                      .values = {word(worker), RANKTAPE_CALLER}}));
  }
  return FORWARD(ucp_worker_signal, worker);
}
