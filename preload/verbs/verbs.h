// What the wrappers of libibverbs and librdmacm share.
//
// Posting and polling are inline calls through tables of function pointers, which the recorder patches.
#pragma once

#pragma GCC visibility push(default)  // exports the wrappers, through their declarations
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <tuple>
#include <utility>
#pragma GCC visibility pop

#include "inject/faults.h"
#include "preload/hook/interpose.h"
#include "preload/hook/library_calls.h"
#include "preload/hook/table_patch.h"
#include "preload/os/sleeps.h"
#include "probe/core/next_function.h"
#include "probe/tables/transport.h"
#include "tape/format/variables.h"

namespace ranktape::preload {

inline constexpr tape::Layer kVerbs = tape::Layer::verbs;

struct Posted {
  tape::Post post;
  uint64_t request;
  bool is_signalled;
  bool needs_receive;
};

struct QueuePair {
  tape::Endpoint* entry;
  Posted* posts;  // those that may be outstanding
  uint32_t mask;
  uint32_t head;
  uint32_t retired;
  uint32_t batch;  // where ibv_wr_start found the head
  // The latest receive, and whether any before it had another size or came from another line.
  tape::Post receive;
  uint64_t receive_request;
  bool do_receives_differ;
  bool signals_all;
  bool has_failed;
  bool is_extended;
};

struct VerbsTables {
  probe::Registry<bool> devices;     // those whose tables are patched
  probe::Registry<QueuePair> pairs;  // by pair_key()
  probe::Registry<uint64_t> shared_receives;
  bool is_started = false;
};
extern VerbsTables verbs;

inline uint64_t pair_key(const ibv_context* context, uint32_t number) { return word(context) << 20 ^ number; }
inline QueuePair* pair_of(const ibv_qp* pair) {
  return verbs.is_started ? verbs.pairs.find(pair_key(pair->context, pair->qp_num)) : nullptr;
}

class VerbsCall : public LowLevelCall {
 public:
  using LowLevelCall::LowLevelCall;

  // For a call that sleeps on channels, or that awaits the acknowledgements of an object.
  void waits_on(uint64_t what) const {
    tape::Thread* thread = probe::this_thread.entry;
    if (thread != nullptr && thread->inside != 0 && probe::current_call(*thread).call == name())
      thread->call.buffer = what;
  }
};

inline void emit_lasting_verbs(tape::EventType type, const std::array<uint64_t, 4>& values) {
  if (probe::is_on()) probe::emit_rare({.type = type, .layer = kVerbs, .values = values});
}

// The result of a verbs call that fails with `error`.
template <typename Result>
Result failure(int error) {
  errno = error;
  if constexpr (std::is_pointer_v<Result>)
    return nullptr;
  else
    return error;
}

template <typename Result, typename... Parameters, typename... Arguments>
Result call_verbs(Result (*real)(Parameters...), Arguments... arguments) {
  if constexpr (std::is_void_v<Result>) {
    if (real != nullptr) real(arguments...);
  } else {
    return real != nullptr ? real(arguments...) : failure<Result>(ENOSYS);
  }
}

// exports.map gives each wrapper the same version.
#define VERBS_FORWARD(function, version, ...) \
  call_verbs(reinterpret_cast<decltype(&(function))>(RANKTAPE_SYMBOL(#function, version)), __VA_ARGS__)

#define RETURN_IF_INJECTED_VERBS(Result, call, site)                                                     \
  if (const auto verdict = inject::before(call, site); verdict != inject::Verdict::proceed) [[unlikely]] \
  return verdict == inject::Verdict::fail ? failure<Result>(EIO) : static_cast<Result>(0)

// A provider may choose among many functions for one entry, by the options of each queue.
template <auto kWrapper, size_t kCount = 4, typename Function>
void patch_verbs(Function& entry) {
  if (!patch_entry<kWrapper, kCount>(entry)) probe::note_loss(tape::Loss::direct_verbs);
}

// In devices.cpp
void note_device(ibv_context& context);
inline bool is_recorded_device(const ibv_context* context) {
  return probe::is_on() && verbs.is_started && verbs.devices.find(word(context)) != nullptr;
}
ibv_cq_ex* create_extended_queue(decltype(verbs_context::create_cq_ex) real, TableCaller caller,
                                 ibv_context* context, ibv_cq_init_attr_ex* attributes);

// In posts.cpp
void patch_data_path(ibv_context& context);
// mlx5 rewrites a queue pair's table in ibv_modify_qp, so call this again after that.
void patch_extended(ibv_qp_ex& pair);
void patch_extended(ibv_cq_ex& queue, bool tells_pair);

// In notifications.cpp
void patch_arming(ibv_context& context);
void note_completion_queue(const ibv_cq& queue, uint64_t site);
// `is_emptied` says that the poll left no completion in the queue.
void note_queue_polled(const ibv_cq& queue, bool is_emptied, uint64_t site);
// These count the events that destroying `object` waits for.
void note_event_taken(tape::SourceKind kind, const void* object, std::string_view name, uint64_t site);
void note_async_event_taken(const ibv_async_event& event, std::string_view name, uint64_t site);
// Another thread may have been given the same handle since `destroyed`, when its destruction began.
void end_completion_queue(const ibv_cq* queue, uint64_t destroyed);

// The object that an event of rdma_cm counts against.
inline const rdma_cm_id* owner_of(const rdma_cm_event& event) {
  return event.event == RDMA_CM_EVENT_CONNECT_REQUEST ? event.listen_id : event.id;
}

// In queue_pairs.cpp
ibv_qp* create_extended_pair(decltype(verbs_context::create_qp_ex) real, TableCaller caller,
                             ibv_context* context, ibv_qp_init_attr_ex* attributes);

}  // namespace ranktape::preload
