// What the wrappers of UCP and UCT share.
#pragma once

#pragma GCC visibility push(default)  // exports the wrappers, through their declarations
#include <ucp/api/ucp.h>
#pragma GCC visibility pop

#include "inject/faults.h"
#include "preload/hook/detour.h"
#include "preload/hook/outer_call.h"
#include "preload/os/sleeps.h"
#include "probe/core/next_function.h"
#include "probe/tables/transport.h"

namespace ranktape::preload {

// Calls the real function. If no library has it, returns an error of the function's result type.
template <typename Result, typename... Parameters, typename... Arguments>
Result call_real(Result (*real)(Parameters...), Arguments... arguments) {
  if (real != nullptr) return real(arguments...);
  if constexpr (std::is_same_v<Result, ucs_status_t>) return UCS_ERR_UNSUPPORTED;
  if constexpr (std::is_pointer_v<Result>) return UCS_STATUS_PTR(UCS_ERR_UNSUPPORTED);
  return Result();
}

#define FORWARD(function, ...) ::ranktape::preload::call_real(RANKTAPE_REAL(function), __VA_ARGS__)

inline bool is_recording() { return probe::recorded_thread() != nullptr && probe::is_on(); }

inline uint64_t value(ucs_status_t status) { return static_cast<uint64_t>(static_cast<int64_t>(status)); }

inline void emit_rare(tape::EventType type, const std::array<uint64_t, 4>& values,
                      tape::Layer layer = tape::Layer::ucp) {
  probe::emit_rare({.type = type, .layer = layer, .values = values});
}

class UcpCall : public TransportCall {
 public:
  using TransportCall::TransportCall;

  // Records a failing status, and hands the result on.
  ucs_status_t checked(ucs_status_t status, uint64_t peer_uuid = 0, uint64_t bytes = 0) const;
  ucs_status_ptr_t checked(ucs_status_ptr_t result) const {
    if (UCS_PTR_IS_ERR(result)) checked(UCS_PTR_RAW_STATUS(result));
    return result;
  }
};

// The result of a UCP call that a fault rule has kept from being made.
template <typename Result>
Result in_place_of_call(inject::Verdict verdict) {
  const ucs_status_t status = verdict == inject::Verdict::fail ? UCS_ERR_IO_ERROR : UCS_OK;
  if constexpr (std::is_pointer_v<Result>) return UCS_STATUS_PTR(status);
  if constexpr (std::is_same_v<Result, ucs_status_t>) return status;
  return Result();
}

#define RETURN_IF_INJECTED(Result, ...)                                                                   \
  if (const auto verdict = inject::before(__VA_ARGS__); verdict != inject::Verdict::proceed) [[unlikely]] \
  return in_place_of_call<Result>(verdict)

// In ucp_flushes.cpp. A close that is still under way is a flush of its endpoint.
void note_closing(const tape::Endpoint& endpoint, void* request, uint64_t site);

// In ucp_events.cpp. Only the workers that the program made itself are sources of events.
void note_own_worker(ucp_worker_h worker, const ucp_worker_params_t& params, uint64_t site);
void end_own_worker(ucp_worker_h worker);
inline tape::EventSource* own_worker(uint64_t worker) {
  return probe::transport.event_sources.empty() || !probe::is_on()
             ? nullptr
             : probe::transport.event_sources.find(worker);
}
unsigned progress_own_worker(tape::EventSource& source, uint64_t site);

// In ucp_requests.cpp
struct UcpMessage {
  tape::MessageKind kind;
  bool is_send;
  uint64_t tag = 0;
  uint64_t mask = 0;
};
// `through` is the endpoint, or the worker of a tagged receive. This comes before the real call, and gives
// null unless the worker is the program's own.
tape::EventSource* note_message(uint64_t through, const UcpMessage& message);
void note_message_request(tape::EventSource& source, uint64_t through, const UcpMessage& message,
                          const ucp_request_param_t* param, void* request);
// The program has seen that the request is complete, or has freed it.
void end_message_request(void* request, bool is_tested);
void end_requests_of(const tape::EventSource& source);
// Finds out which requests have completed. Any thread may call it.
void review_requests(const tape::EventSource& source);
// The same, and looks for a message that nothing receives. Only a thread that may use the worker may call it.
void review_worker(tape::EventSource& source);

// In logs.cpp
void note_ucx_failure(std::string_view function, tape::Layer layer, uint64_t caller, ucs_status_t status,
                      uint64_t peer_uuid = 0, uint64_t bytes = 0);
// Learns UCX's version and listens to its log. Call this before UCX is first used. Further calls are
// harmless.
void meet_ucx();
bool is_known_ucx();
// Whether `address` is in libucp or libuct. A call of UCT from there is UCX's own business, and not a user's.
bool is_ucx_code(uint64_t address);

// The transports and devices of the UCT endpoints that the thread has made since `lanes` was emptied.
using Lanes = std::array<char, 160>;
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Lanes* new_lanes;

[[gnu::noinline]] inline tape::Endpoint* find_endpoint(ucp_ep_h endpoint) {
  return probe::transport.endpoints.find(word(endpoint));
}

inline const tape::Endpoint& endpoint_of(ucp_ep_h endpoint) {
  static constexpr tape::Endpoint kUnknown{};
  if (endpoint == nullptr) return kUnknown;
  tape::Endpoint*& last = probe::this_thread.endpoint;
  if (last == nullptr || last->handle != word(endpoint) || last->life.ended != 0) [[unlikely]]
    last = find_endpoint(endpoint);
  return last != nullptr ? *last : kUnknown;
}

inline ucs_status_t UcpCall::checked(ucs_status_t status, uint64_t peer_uuid, uint64_t bytes) const {
  if (status < 0 && is_recorded())
    note_ucx_failure(tape::info(name()).name, tape::Layer::ucp, site(), status, peer_uuid, bytes);
  return status;
}

}  // namespace ranktape::preload
